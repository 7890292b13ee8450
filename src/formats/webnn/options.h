// An operation's options, by name and as a file spells them. Everything here follows the operator's own fields.
#pragma once

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "formats/json.h"
#include "formats/webnn/document.h"
#include "ir/graph.h"
#include "weft/named_option.h"

namespace weft::webnn {

// Gives the dynamic size in a slot of the tape.
using SizeInSlot = FunctionRef<Dimension(int)>;

// The options that are present. Throws if the operation uses one that WebNN lacks.
std::vector<NamedOption> options_of(const ir::Operation& operation, SizeInSlot size_in_slot);

// Infinities and NaN, which neither form has, are the strings "Infinity", "-Infinity" and "NaN".
Json to_json(const OptionValue& value);
OptionValue to_option(const Json& json);

// Whether `[]` stands for the option's default, and not for no entries.
bool empty_means_default(std::string_view op, std::string_view key);

// From a node as any known writer spells it, to a call as WebNN spells it.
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
