// An ONNX file's contents as plain structs. Names point into the file's snapshot.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "ir/packing.h"
#include "weft/descriptor.h"
#include "weft/onnx.h"

namespace weft::onnx {

struct Network;

using Integers = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string_view>;
using Subnetwork = std::shared_ptr<const Network>;

struct Attribute {
  std::string_view name{};
  // Empty for the kinds that no supported operator takes: types, sparse tensors, lists of tensors or graphs.
  std::variant<std::monostate, int64_t, float, std::string_view, Integers, Floats, Strings, Constant, Subnetwork>
      value{};
};

struct Node {
  std::string type{};  // "domain.Type" outside the default domain.
  std::string_view name{};
  int opset = 0;  // Of the default domain.
  // An empty name stands for an optional input or output that is left out.
  Strings inputs{};
  Strings outputs{};
  std::vector<Attribute> attributes{};
  Strings captures{};    // What the graphs among its attributes read from outside themselves.
  Strings last_reads{};  // The results of its graph's nodes, its own among them, whose elements no later node reads.
  std::shared_ptr<const CustomOperator> custom{};  // If the program computes it.
  Subnetwork function{};  // If it calls one of the model's: the body, with this node's attributes filled in.

  // Exporters often leave nodes unnamed, but never their results.
  std::string_view label() const;
};

// Conv "stem/conv"
std::string to_string(const Node& node);

// The value of a Constant node.
Constant value_of(const Node& constant);

struct Network {
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<std::pair<std::string_view, ir::PackedConstant>> constants{};
  std::vector<Node> nodes{};
  Strings captures{};          // The names that it reads from the graphs around it.
  Strings computed_outputs{};  // Those that its nodes give, each once.
  // These two take in the graphs and functions of its nodes.
  int64_t node_count = 0;
  bool makes_sequences = false;
  int64_t inlined_count = 0;  // Of its nodes, with those of the functions that they call.
};

// Only a node's own graph may read names from outside. A model's or a function's may not.
enum class Scoping { closed, open };

// Drops the inputs that only name a constant and the nodes that no output depends on, puts each node after those that
// it reads, and fills in the fields that the file lacks. Throws if a name is defined twice, not at all, or in a cycle.
void normalize(Network& network, Scoping scoping);

}  // namespace weft::onnx
