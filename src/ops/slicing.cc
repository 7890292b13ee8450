#include "ops/slicing.h"

#include <limits>

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

constexpr int64_t unbounded = std::numeric_limits<int64_t>::min();

Shape part_sizes(const Split& op, Value input) {
  const auto* count = std::get_if<int64_t>(&op.splits);
  return count != nullptr ? Shape(*count, input.size(op.axis) / *count) : std::get<Shape>(op.splits);
}

// How many elements at the border a mirror image leaves out.
int64_t unmirrored(PaddingMode mode) { return mode == PaddingMode::reflection ? 1 : 0; }

// `count` elements of padding: copies of the one at `border`, or a mirror image that runs backwards from `mirrored`.
Value margin(Value input, int axis, PaddingMode mode, Dim border, Dim mirrored, Dim count) {
  if (mode != PaddingMode::edge) return slice(input, axis, mirrored, count, -1);
  return broadcast(slice(input, axis, border, 1), splice(input.shape(), axis, 1, {count}));
}

}  // namespace

Shape Slice::infer(Argument input) const {
  check_list("starts", starts, input.rank(), 0);
  check_list("sizes", sizes, input.rank(), 0);
  if (strides) check_list("strides", {strides->begin(), strides->end()}, input.rank(), unbounded + 1);
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t stride = strides ? (*strides)[axis] : 1;
    check(stride != 0, "the stride along axis {} is 0", axis);
    check(starts[axis] + sizes[axis] <= input.size(axis), "{} elements from {} go past the end of axis {} of {}",
          sizes[axis], starts[axis], axis, input);
    shape.push_back(std::abs(stride) == 1 ? sizes[axis] : divide_up(sizes[axis], std::abs(stride)));
  }
  return shape;
}

void Slice::check_webnn(Operands) const {
  if (strides) check_list("strides", {strides->begin(), strides->end()}, sizes.size(), 1);
}

Value Slice::lower(Value input) const {
  Shape shape = infer({input, "input"});
  ir::IndexMap map;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t stride = strides ? (*strides)[axis] : 1;
    const Dim first = stride > 0 ? starts[axis] : starts[axis] + sizes[axis] - 1;
    map.push_back(ir::loop(axis) * (same(shape[axis], 1) ? 1 : stride) + ir::fixed_index(first));
  }
  return view(input, std::move(map), std::move(shape));
}

Shape Concat::infer(std::span<const Argument> inputs) const {
  check_axis(inputs[0], axis);
  const Shape others = reduced_shape(inputs[0].shape(), {axis}, true);
  Dim length = 0;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Value part = inputs[position];
    check(equal(reduced_shape(part.shape(), {axis}, true), others),
          "inputs[{}] ({}) must match inputs[0] ({}) on every axis but {}", position, part.tensor_type(),
          inputs[0].tensor_type(), axis);
    length = length + part.size(axis);
  }
  return splice(inputs[0].shape(), axis, 1, {length});
}

void Concat::check_webnn(Operands operands) const {
  check(std::ssize(operands) <= max_parts, "there are {} inputs, but at most {} are allowed", operands.size(),
        max_parts);
}

Value Concat::lower(Operands inputs) const { return ir::concat({inputs.begin(), inputs.end()}, axis); }

std::vector<TensorType> Split::infer(Argument input) const {
  check_axis(input, axis);
  if (const auto* count = std::get_if<int64_t>(&splits)) {
    check(*count > 0 && *count <= max_parts, "splits is {}, but must be from 1 to {}", *count, max_parts);
    check(input.size(axis) % *count == 0, "axis {} of {} does not divide into {} equal parts", axis, input, *count);
  }
  const Shape sizes = part_sizes(*this, input);
  check(!sizes.empty(), "splits is empty");
  check_list("splits", sizes, sizes.size(), 0);
  std::vector<TensorType> parts;
  Dim total = 0;
  for (const Dim size : sizes) {
    parts.push_back({input.type(), splice(input.shape(), axis, 1, {size})});
    total = total + size;
  }
  check(total == input.size(axis), "splits add up to {}, but axis {} of {} has {}", total, axis, input,
        input.size(axis));
  return parts;
}

void Split::check_webnn(Operands operands) const {
  const size_t count = part_sizes(*this, operands[0]).size();
  check(count <= max_parts, "splits has {} entries, but at most {} are allowed", count, max_parts);
}

std::vector<Value> Split::lower(Value input) const {
  std::vector<Value> parts;
  Dim start = 0;
  for (const Dim size : part_sizes(*this, input)) {
    parts.push_back(slice(input, axis, start, size));
    start = start + size;
  }
  return parts;
}

Shape Pad::infer(Argument input) const {
  const int64_t least = mode == PaddingMode::constant ? unbounded : 0;
  check_list("beginningPadding", beginning_padding, input.rank(), least);
  check_list("endingPadding", ending_padding, input.rank(), least);
  Shape shape = input.shape();
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim most = max(beginning_padding[axis], ending_padding[axis]);
    if (mode != PaddingMode::constant && !same(most, 0)) {
      check(shape[axis] >= (mode == PaddingMode::edge ? 1 : most + unmirrored(mode)),
            "axis {} of {} is too short for {} padding of {}", axis, input, show(mode), most);
    }
    shape[axis] = shape[axis] + (beginning_padding[axis] + ending_padding[axis]);
  }
  return shape;
}

void Pad::check_webnn(Operands operands) const {
  check_list("beginningPadding", beginning_padding, operands[0].rank(), 0);
  check_list("endingPadding", ending_padding, operands[0].rank(), 0);
}

Value Pad::lower(Value input) const {
  if (mode == PaddingMode::constant) return pad(input, beginning_padding, ending_padding, nearest(value, input.type()));
  const int64_t skipped = unmirrored(mode);
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    const Dim before = beginning_padding[axis];
    const Dim after = ending_padding[axis];
    const Dim last = input.size(axis) - 1;
    std::vector<Value> parts{input};
    if (!same(before, 0)) parts.insert(parts.begin(), margin(input, axis, mode, 0, before - 1 + skipped, before));
    if (!same(after, 0)) parts.push_back(margin(input, axis, mode, last, last - skipped, after));
    input = concat(std::move(parts), axis);
  }
  return input;
}

Value Triangular::lower(Value input) const {
  const Shape matrix(input.shape().end() - 2, input.shape().end());
  const Value offset = iota(input.graph(), matrix, 1) - iota(input.graph(), matrix, 0);
  const ir::MapOperand limit = size_like(offset, diagonal);
  const Value kept = upper ? map(ScalarOp::less_equal, {limit, offset}) : map(ScalarOp::less_equal, {offset, limit});
  return select(kept, input, 0.0);
}

constinit const Definition Slice::definition = define<Slice>();
constinit const Definition Concat::definition = define<Concat>();
constinit const Definition Split::definition = define<Split>();
constinit const Definition Pad::definition = define<Pad>();
constinit const Definition Triangular::definition = define<Triangular>();

Family slicing_family() {
  return {&Slice::definition, &Concat::definition, &Split::definition, &Pad::definition, &Triangular::definition};
}

}  // namespace weft::ops
