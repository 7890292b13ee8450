// An ONNX file's contents as plain structs. Names point into the mapped file.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "ir/packing.h"
#include "weft/descriptor.h"

namespace weft::onnx {

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string_view>;

struct Attribute {
  std::string_view name{};
  // Empty for the kinds that no supported operator takes: graphs, types, sparse tensors, lists of tensors.
  std::variant<std::monostate, int64_t, float, std::string_view, Integers, Floats, Strings, Constant> value{};
};

struct Node {
  std::string_view type{};
  std::string_view name{};
  // An empty name stands for an optional input or output that is left out.
  std::vector<std::string_view> inputs{};
  std::vector<std::string_view> outputs{};
  std::vector<Attribute> attributes{};

  // Exporters often leave nodes unnamed, but never their results.
  std::string_view label() const;
};

// Conv "stem/conv"
std::string to_string(const Node& node);

struct Network {
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<std::pair<std::string_view, ir::PackedConstant>> constants{};
  std::vector<Node> nodes{};
};

// Turns Constant nodes into constants, drops the inputs that only name a constant and the nodes that no output depends
// on, and puts each node after those that it reads. Throws if a name is defined twice, not at all, or in a cycle.
void normalize(Network& network);

}  // namespace weft::onnx
