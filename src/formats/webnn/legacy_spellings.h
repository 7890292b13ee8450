// From a node as any known writer spells it, to a call as WebNN spells it.
#pragma once

#include <string>
#include <vector>

#include "formats/webnn/document.h"
#include "weft/named_option.h"

namespace weft::webnn {

struct BuilderCall {
  struct Operand {
    std::string parameter;
    std::string name;
  };

  std::string op{};
  std::vector<Operand> operands{};
  std::vector<NamedOption> options{};  // Not yet checked: the operator does that.
  std::string label{};                 // If the node has none, the name of its first result.
};

// `shape` is that of the node's first operand.
BuilderCall to_call(const Node& node, const std::vector<Dimension>& shape);

// The data of `k = constant(data="<base64>", dataType="float16", shape=[])`.
Constant to_constant(const Node& node);

}  // namespace weft::webnn
