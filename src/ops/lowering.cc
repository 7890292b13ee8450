#include "ops/lowering.h"

#include <algorithm>

namespace weft::ops {

Axes axis_range(int first, int last) {
  Axes axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Shape sizes_of(Value source, const Axes& axes) {
  Shape sizes;
  for (const int axis : axes) sizes.push_back(source.size(axis));
  return sizes;
}

Shape reduced_shape(const Shape& shape, const Axes& axes, bool keep_dimensions) {
  Shape result;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (!is_reduced || keep_dimensions) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

Shape splice(Shape shape, int first, int count, const Shape& sizes) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + first + count), sizes.begin(), sizes.end());
  return shape;
}

ir::MapOperand size_like(Value beside, Dim size) {
  if (size.is_static()) return Scalar::from_integer(beside.type(), size.force());
  return cast(size_value(beside.graph(), size), beside.type());
}

Value zeros_like(Value beside, Shape shape) {
  return fill(beside.graph(), Scalar::from_integer(beside.type(), 0), std::move(shape));
}

Value spread(Value reduced, Value whole, const Axes& axes) {
  Axes kept = axis_range(0, whole.rank());
  std::erase_if(kept, [&](int axis) { return std::ranges::count(axes, axis) > 0; });
  return broadcast(reduced, whole.shape(), kept);
}

Value mean(Value source, const Axes& axes) {
  return reduce(Combiner::sum, source, axes) / size_like(source, product(sizes_of(source, axes)));
}

Value gather(Value source, int axis, Value indices) {
  ir::Gather gather;
  for (int other = 0; other < source.rank(); ++other) {
    gather.address.push_back({.number = other < axis ? other : other + indices.rank() - 1});
  }
  gather.address[axis] = {ir::AxisSource::Kind::indices, 0};
  const Shape shape = splice(source.shape(), axis, 1, indices.shape());
  return ir::apply(std::move(gather), {source, broadcast(indices, shape, axis_range(axis, axis + indices.rank()))});
}

}  // namespace weft::ops
