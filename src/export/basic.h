// The operations that every library of arrays has. They are what is left of the primitives once a graph is legalized
// for a format that has nothing as general as those.
#pragma once

#include <concepts>
#include <optional>
#include <variant>
#include <vector>

#include "ir/primitives.h"

namespace weft::exporter {

// One scalar operation. Each operand is a scalar or has the result's rank, and a size of 1 stretches.
// What varies among formats has been kept from it: no integer divisor is 0 or -1, no shift is by the width or more, no
// cast is to bool, and a float that is cast to an integer lies in that type's range.
struct Pointwise {
  ir::ScalarOp op = ir::ScalarOp::add;
};

// Movement, to the result's shape. Only Reshape changes the rank.
struct Reshape {};
struct Expand {};
struct Transpose {
  std::vector<int> order{};
};
struct Slice {
  ir::Shape starts{};
  std::vector<int64_t> steps{};  // Positive.
};
struct Reverse {
  std::vector<int> axes{};
};
struct Pad {
  ir::Shape before{};  // Neither is negative.
  ir::Shape after{};
  Scalar value{};
};
struct Concat {
  int axis = 0;
};

// [K, C] at the int64 indices [W], which are all in range, gives [W, C].
struct GatherRows {};
// A copy of [K, C] whose rows at the int64 indices [W] are replaced by, or combined with, those of [W, C].
struct ScatterRows {
  std::optional<ir::Combiner> combiner{};
};

// A dynamic size, as an int64 scalar.
struct Size {
  ir::Dim size{};
};
// int64: 0, 1, 2, ..., up to a dynamic length.
struct Range {};

template <class Kind>
concept OfDynamicSizes = std::same_as<Kind, Size> || std::same_as<Kind, Range>;

struct Basic {
  using Kind = std::variant<Pointwise, Reshape, Expand, Transpose, Slice, Reverse, Pad, Concat, GatherRows, ScatterRows,
                            Size, Range>;

  static const ir::Definition definition;
  Kind kind;
  ir::TensorType result;
};

// Nothing unless the node is a Pointwise.
std::optional<ir::ScalarOp> scalar_op_of(const ir::Node& node);
// Whether each element of the node's result is one of an operand's, or a Pad's value. A Pointwise never counts.
bool is_movement(const ir::Node& node);
// Which of a node's operands holds the indices of a GatherRows or a ScatterRows, or the condition of a select.
bool is_selector(const ir::Node& node, size_t operand);

ir::Value add_basic(ir::Graph& graph, Basic::Kind kind, ir::TensorType result, std::vector<ir::Value> operands = {});
// With the type of the first operand.
ir::Value add_basic(Basic::Kind kind, ir::Shape shape, std::vector<ir::Value> operands);

}  // namespace weft::exporter
