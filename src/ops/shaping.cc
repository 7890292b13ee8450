#include "ops/shaping.h"

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

// For an operator that only changes the shape.
template <class Op>
Value reshape_as_inferred(const Op& op, Value input) {
  return reshape(input, op.infer({input, "input"}));
}

Axes order_of(const Transpose& op, int rank) {
  const Axes axes = axis_range(0, rank);
  return op.permutation.value_or(Axes(axes.rbegin(), axes.rend()));
}

}  // namespace

Shape Reshape::infer(Argument input) const {
  Shape shape = new_shape;
  const Dim count = product(input.shape());
  const auto open = std::ranges::find_if(shape, [](Dim size) { return same(size, -1); });
  if (open != shape.end()) *open = 1;
  for (const Dim size : shape) check(size >= 0, "newShape is {}, but only one size may be left open", new_shape);
  if (open != shape.end()) {
    const Dim others = product(shape);
    check(others > 0, "newShape is {}, whose open size could be anything", new_shape);
    *open = count / others;
  }
  check(product(shape) == count, "{} has {} elements, which do not fill newShape, {}", input, count, new_shape);
  return shape;
}

Value Reshape::lower(Value input) const { return reshape_as_inferred(*this, input); }

Shape Squeeze::infer(Argument input) const {
  Axes dropped = axes.value_or(axis_range(0, input.rank()));
  if (!axes) std::erase_if(dropped, [&](int axis) { return static_cast<bool>(input.size(axis) != 1); });
  check_axes(input, dropped);
  for (const int axis : dropped) check(input.size(axis) == 1, "axis {} of {} does not have size 1", axis, input);
  return reduced_shape(input.shape(), dropped, false);
}

// A builder's operand has one rank, whatever its dynamic sizes turn out to be.
void Squeeze::check_webnn(Operands operands) const {
  check(axes || is_static(operands[0].shape()), "{} has a dynamic dimension, so axes must be given",
        Argument{operands[0], "input"});
}

Value Squeeze::lower(Value input) const { return reshape_as_inferred(*this, input); }

Shape Unsqueeze::infer(Argument input) const {
  Axes sorted = axes;
  std::ranges::sort(sorted);
  check(std::ranges::adjacent_find(sorted) == sorted.end(), "axes is {}, which repeats an axis", axes);
  Shape shape = input.shape();
  for (const int axis : sorted) {
    check(axis >= 0 && axis <= std::ssize(shape), "axes is {}, but the result has rank {}", axes,
          input.rank() + axes.size());
    shape.insert(shape.begin() + axis, 1);
  }
  return shape;
}

Value Unsqueeze::lower(Value input) const { return reshape_as_inferred(*this, input); }

Value ShapeOf::lower(Value input) const {
  if (input.rank() == 0) return fill(input.graph(), Scalar::from_integer(int64, 0), {0});
  std::vector<Value> sizes;
  for (const Dim size : input.shape()) sizes.push_back(reshape(size_value(input.graph(), size), {1}));
  return concat(std::move(sizes), 0);
}

Shape Expand::infer(Argument input) const {
  check_stretches(input, new_shape);
  return new_shape;
}

Value Expand::lower(Value input) const { return broadcast(input, new_shape); }

Shape Transpose::infer(Argument input) const {
  const Axes order = order_of(*this, input.rank());
  check(std::ssize(order) == input.rank(), "permutation is {}, but must have an entry for each axis of {}", order,
        input);
  check_axes(input, order, "permutation");
  return sizes_of(input, order);
}

Value Transpose::lower(Value input) const { return transpose(input, order_of(*this, input.rank())); }

Shape Reverse::infer(Argument input) const {
  if (axes) check_axes(input, *axes);
  return input.shape();
}

Value Reverse::lower(Value input) const {
  ir::IndexMap map = ir::identity_map(input.rank());
  for (const int axis : axes.value_or(axis_range(0, input.rank()))) {
    map[axis] = ir::loop(axis) * -1 + ir::fixed_index(input.size(axis) - 1);
  }
  return view(input, std::move(map), input.shape());
}

Shape Tile::infer(Argument input) const {
  check_list("repetitions", repetitions, input.rank(), 0);
  Shape shape = input.shape();
  for (int axis = 0; axis < input.rank(); ++axis) shape[axis] = shape[axis] * repetitions[axis];
  return shape;
}

Value Tile::lower(Value input) const {
  Shape stretched;
  Axes axes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!same(repetitions[axis], 1)) stretched.push_back(repetitions[axis]);
    axes.push_back(static_cast<int>(stretched.size()));
    stretched.push_back(input.size(axis));
  }
  return reshape(broadcast(input, std::move(stretched), axes), infer({input, "input"}));
}

constinit const Definition Reshape::definition = define<Reshape>();
constinit const Definition Squeeze::definition = define<Squeeze>();
constinit const Definition Unsqueeze::definition = define<Unsqueeze>();
constinit const Definition ShapeOf::definition = define<ShapeOf>();
constinit const Definition Expand::definition = define<Expand>();
constinit const Definition Transpose::definition = define<Transpose>();
constinit const Definition Reverse::definition = define<Reverse>();
constinit const Definition Tile::definition = define<Tile>();

Family shaping_family() {
  return {&Reshape::definition, &Squeeze::definition,   &Unsqueeze::definition, &ShapeOf::definition,
          &Expand::definition,  &Transpose::definition, &Reverse::definition,   &Tile::definition};
}

}  // namespace weft::ops
