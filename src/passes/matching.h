// What the passes that raise operators ask of a lowered graph, in which each map is still one operation.
#pragma once

#include <optional>
#include <vector>

#include "ir/build.h"

namespace weft::passes {

// The elements source[map(i)].
struct Viewed {
  ir::Value source;
  ir::IndexMap map;

  bool operator==(const Viewed& other) const;
};

// Goes back through views without padding, and through reshapes that only add or drop axes of size 1. Such an axis
// gets the index 0, so that equal elements have equal maps.
Viewed under_views(Viewed viewed);
inline Viewed under_views(ir::Value value) { return under_views({value, ir::identity_map(value.rank())}); }

// The operand of a reshape, or of a view that keeps every element in its order. Otherwise nothing.
ir::Value under_reshape(ir::Value value);

// Those of a map that is the one operation `op`. Otherwise none.
std::vector<ir::MapOperand> arguments_of(ir::Value value, ir::ScalarOp op);
// The same, if all are tensors.
std::vector<ir::Value> operands_of(ir::Value value, ir::ScalarOp op);

// The number that every element is. Exporters compute some from static sizes: sqrt(1 / sqrt(cast(shape(q)[-1]))).
std::optional<double> number_of(ir::MapOperand operand);

struct WithNumber {
  ir::Value value{};
  double number = 0;
};

// x and c of op(x, c), or of op(c, x) if the operation is add or mul.
WithNumber with_number(ir::Value value, ir::ScalarOp op);
// x and c of x * c, or of x / (1 / c), if c is far from overflow and underflow.
WithNumber with_factor(ir::Value value);

// The tensor with an element for each row of `value`, if `value` only repeats that along its last axis.
ir::Value repeated_along_rows(ir::Value value);
// x, if `value` is the reduction of x's last axis, in any shape.
ir::Value reduced_rows(ir::Value value, ir::Combiner combiner);

}  // namespace weft::passes
