#include "formats/onnx/importers/common.h"

#include <algorithm>

#include "base/limits.h"
#include "ops/elementwise.h"

namespace weft::onnx {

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

Value apply_named(std::string_view name, std::vector<Value> operands) {
  return ir::apply(ops::elementwise(name), std::move(operands));
}

Value widened(Value value) { return value && is_narrow_float(value.type()) ? cast(value, float32) : value; }

Value apply_widened(ir::Operation operation, std::vector<Value> operands) {
  const DataType type = operands[0].type();
  std::ranges::transform(operands, operands.begin(), widened);
  return cast(ir::apply(std::move(operation), std::move(operands)), type);
}

}  // namespace weft::onnx
