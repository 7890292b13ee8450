#include "formats/onnx/importers/common.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/tracer.h"
#include "ir/range_check.h"
#include "ops/conversion.h"
#include "ops/elementwise.h"
#include "ops/host/sort.h"
#include "ops/shaping.h"
#include "ops/slicing.h"
#include "passes/maps.h"

namespace weft::onnx {
namespace {

// Detectors gather by the positions that NonZero and TopK give, hundreds of times.
bool is_surely_in_range(const ir::RangeCheck& check, Value subject) {
  const auto only_moves = [](Value x) {
    const auto* view = x.as<ir::View>();
    return (view != nullptr && !view->padding) || x.as<ir::Reshape>() || x.as<ops::Transpose>() ||
           x.as<ops::Squeeze>() || x.as<ops::Unsqueeze>() || (x.as<ops::Concat>() && x.node().operands.size() == 1);
  };
  for (int moves = 0; moves < 8 && only_moves(subject); ++moves) subject = subject.operand(0);
  const std::optional<Dim> length = ops::host::length_behind(subject);
  return length && same(*length - 1, check.high) && (same(check.low, 0) || same(check.low, -*length));
}

Value checked(Call& call, ir::RangeCheck check, Value value, Value subject) {
  if (is_surely_in_range(check, subject)) return value;
  const SymbolicContents::Elements* known = call.tracer().contents().known(subject);
  if (known == nullptr) return ir::apply(std::move(check), {value, subject});
  enforce(check, *known);
  return value;
}

}  // namespace

int resolve_axis(int64_t axis, int rank) {
  check(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolve_axes(const Shape& axes, int rank) {
  if (rank > max_rank) fail(ErrorKind::unsupported, "the result's rank is {}, and the limit is {}", rank, max_rank);
  Axes resolved;
  for (const Dim given : axes) {
    const int axis = resolve_axis(given.force(), rank);
    check(std::ranges::count(resolved, axis) == 0, "axis {} is listed twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

Value apply_widened(ir::Operation operation, std::vector<Value> operands) {
  const DataType type = operands[0].type();
  std::ranges::transform(operands, operands.begin(), ir::widened);
  return cast(ir::apply(std::move(operation), std::move(operands)), type);
}

Value before_casts(Value value) {
  while (!integer_types.contains(value.type()) && (passes::under_cast(value) || value.as<ops::Cast>() != nullptr))
    value = value.operand(0);
  return value;
}

DataType type_attribute(Call& call, std::string_view name, DataType otherwise) {
  const int64_t code = call.integer(name, 0);
  return code == 0 ? otherwise : data_type(code);
}

Value ranked_input(Call& call, int position, int rank, TypeSet types) {
  const Value x = call.input(position, types);
  check(x.rank() == rank, "input {} ({}) must have rank {}", position, x.tensor_type(), rank);
  return x;
}

Value optional_scalar_input(Call& call, int position) {
  return call.optional_input(position) ? call.scalar_input(position) : Value();
}

Value is_less(MapOperand a, MapOperand b) { return map(ScalarOp::less, {a, b}); }
Value is_at_most(MapOperand a, MapOperand b) { return map(ScalarOp::less_equal, {a, b}); }
Value is_equal(MapOperand a, MapOperand b) { return map(ScalarOp::equal, {a, b}); }
Value both(Value a, Value b) { return a && b ? map(ScalarOp::bit_and, {a, b}) : (a ? a : b); }

Value is_within(Value position, Dim size) {
  return both(is_at_most(0.0, position), is_less(position, size_like(position, size)));
}

Value plus(Value x, Value addend) { return addend ? apply_named("add", {x, addend}) : x; }

Value positions(ir::Graph& graph, Dim count) { return iota(graph, {count}, 0); }

Value vector_of(ir::Graph& graph, const Floats& elements) {
  return literal(graph, Constant::copy_of({float32, {std::ssize(elements)}}, std::as_bytes(std::span(elements))));
}

Value vector_of(ir::Graph& graph, const Integers& elements) {
  return literal(graph, Constant::copy_of({int64, {std::ssize(elements)}}, std::as_bytes(std::span(elements))));
}

Value flat(Value x) { return reshape(x, {product(x.shape())}); }
Value with_new_axis(Value x, int axis) { return reshape(x, splice(x.shape(), axis, 0, {1})); }

Value move_axis(Value x, int from, int to) {
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Value along(Value vector, int axis, int rank) {
  return reshape(vector, splice(Shape(rank - axis - 1, 1), 0, 0, vector.shape()));
}

Value stack(std::vector<Value> items, int axis) {
  for (Value& item : items) {
    check(item.rank() >= axis, "{} has too few axes to be stacked along axis {}", item.tensor_type(), axis);
    item = with_new_axis(item, axis);
  }
  return ir::apply(ops::Concat{axis}, std::move(items));
}

Value provided(Call& call, Value value, std::string_view noun, Value subject, Dim low, Dim high) {
  return checked(call, {to_string(call.node()), noun, low, high}, value, subject);
}

Value valid_divisor(Call& call, Value divisor) {
  if (is_float(divisor.type())) return divisor;
  return checked(call, ir::RangeCheck::of_division(to_string(call.node())), divisor,
                 map(ScalarOp::not_equal, {divisor, 0.0}));
}

}  // namespace weft::onnx
