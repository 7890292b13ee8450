// Small steps that the importers of several families share.
#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/call.h"
#include "formats/onnx/importers.h"
#include "ir/build.h"
#include "ops/check.h"
#include "ops/elementwise.h"
#include "ops/lowering.h"

namespace weft::onnx {

using ir::Combiner;
using ir::Condition;
using ir::MapOperand;
using ir::ScalarOp;
using ops::Axes;
using ops::axis_range;
using ops::check;
using ops::size_like;
using ops::splice;
using ops::zeros_like;

inline constexpr TypeSet index_types{int32, int64};

// An axis in [-rank, rank), counted from the front.
int resolve_axis(int64_t axis, int rank);
// Several, none twice. Axes decide ranks, so one that is symbolic is forced.
Axes resolve_axes(const Shape& axes, int rank);

using ops::apply_named;

// For an operator with coefficients, which WebNN rounds to a narrow operand's type and ONNX does not.
Value apply_widened(ir::Operation operation, std::vector<Value> operands);

// What `value` was before any casts to floats or to bool.
Value before_casts(Value value);

// The attribute's type, where 0 means none.
DataType type_attribute(Call& call, std::string_view name, DataType otherwise);
// The input, which must have this rank.
Value ranked_input(Call& call, int position, int rank, TypeSet types = any_type);
// As Call::scalar_input, but it may be absent.
Value optional_scalar_input(Call& call, int position);

Value is_less(MapOperand a, MapOperand b);
Value is_at_most(MapOperand a, MapOperand b);
Value is_equal(MapOperand a, MapOperand b);
// Of bools. Either may be absent, and then counts as true.
Value both(Value a, Value b);
// Whether `position` is on an axis of that size.
Value is_within(Value position, Dim size);
// `x` + `addend`, which may be absent.
Value plus(Value x, Value addend);

// int64: 0, ..., count - 1
Value positions(ir::Graph& graph, Dim count);
Value vector_of(ir::Graph& graph, const Floats& elements);
Value vector_of(ir::Graph& graph, const Integers& elements);
Value flat(Value x);
inline Value sqrt(Value x) { return map(ScalarOp::sqrt, x); }
Value with_new_axis(Value x, int axis);
Value move_axis(Value x, int from, int to);
// A vector, with as many axes of size 1 after it as it takes to broadcast along `axis` of a tensor of that rank.
Value along(Value vector, int axis, int rank);
// Joins tensors of one shape along a new axis.
Value stack(std::vector<Value> items, int axis);

// Range checks, for what ONNX makes an error of where the primitives would clamp. Each gives its operand back, and the
// run fails if anything then depends on that. What is known while tracing is checked at once.

// Every element of `subject` must be from `low` to `high`. The message calls one a `noun`, which must be a literal.
Value provided(Call& call, Value value, std::string_view noun, Value subject, Dim low, Dim high);
inline Value in_range(Call& call, std::string_view noun, Value value, Dim low, Dim high) {
  return provided(call, value, noun, value, low, high);
}
// Indices into an axis of that size, which count from its end if negative.
inline Value valid_indices(Call& call, Value indices, Dim size) {
  return in_range(call, "index", indices, -size, size - 1);
}
// Floats may be 0.
Value valid_divisor(Call& call, Value divisor);

}  // namespace weft::onnx
