// Operators that cut tensors, join them, or fill parts of them.
#include "ops/slicing.h"

#include <algorithm>

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

// `index`, counted from the end if negative, and limited to [low, high]. The common cases record nothing, so that a
// slice to the end of a dynamic axis is still seen to have that axis's size.
Dim bound(Dim index, Dim size, int64_t low, Dim high) {
  if ((index >= max_elements).is_certain()) return high;
  if ((index < -max_elements).is_certain() && low < 0) return low;
  if (same(index, 0) && same(high, size)) return 0;
  if (is_never_negative(index)) return min(index, high);
  return min(max(select(index < 0, index + size, index), low), high);
}

Results import_slice(Call& call) {
  const Value x = call.input(0);
  const int since = call.node().type == "DynamicSlice" ? 1 : 10;  // The opset from which they are inputs.
  const Shape starts = call.required_sizes(1, since, "starts");
  const Shape ends = call.required_sizes(2, since, "ends");
  const Axes first_axes = axis_range(0, static_cast<int>(starts.size()));
  const Axes axes =
      resolve_axes(call.sizes(3, since, "axes").value_or(Shape(first_axes.begin(), first_axes.end())), x.rank());
  const Shape steps = call.optional_input(4) ? call.sizes(4) : Shape(starts.size(), 1);
  check(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
        "starts {}, ends {}, axes {} and steps {} must have one length", starts, ends, axes, steps);

  ops::Slice op{Shape(x.rank()), x.shape(), Integers(x.rank(), 1)};
  for (size_t index = 0; index < axes.size(); ++index) {
    const int axis = axes[index];
    const Dim size = x.size(axis);
    const int64_t step = std::clamp(steps[index].force(), -max_elements, max_elements);
    // The window is [first, end) whichever way it is walked.
    const Dim first = step > 0 ? bound(starts[index], size, 0, size) : bound(ends[index], size, -1, size - 1) + 1;
    const Dim end = step > 0 ? bound(ends[index], size, 0, size) : bound(starts[index], size, 0, size - 1) + 1;
    op.starts[axis] = first;
    op.sizes[axis] = at_least_zero(end - first);
    (*op.strides)[axis] = step;
  }
  return ir::apply(std::move(op), {x});
}

Results import_concat(Call& call) {
  std::vector<Value> parts = call.inputs();
  const int axis = resolve_axis(call.required<int64_t>("axis"), parts[0].rank());
  return ir::apply(ops::Concat{axis}, std::move(parts));
}

Results split(Call& call) {
  const Value x = call.input(0);
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  const int count = call.output_count();
  const int64_t declared = call.integer("num_outputs", count);
  check(declared == count, "num_outputs is {}, but the node has {} outputs", declared, count);
  ops::Split op{count, axis};
  if (const std::optional<Shape> sizes = call.sizes(1, 13, "split"); sizes && !sizes->empty()) {
    check(std::ssize(*sizes) == count, "split is {}, but the node has {} outputs", *sizes, count);
    op.splits = *sizes;
  } else if (Condition(call.opset() >= 18) && x.size(axis) % count != 0) {  // The last part is the shorter.
    Shape parts(count, divide_up(x.size(axis), count));
    parts.back() = x.size(axis) - parts.back() * (count - 1);
    op.splits = parts;
  }
  return call.graph().add(std::move(op), {x}).values();
}

Value pad_with_value(Call& call, Value x, ops::Pad op) {
  const bool is_input =
      call.opset() >= 11 && call.optional_input(2, {x.type()}) && !same(product(call.input(2).shape()), 0);
  const std::optional<Scalar> value = is_input ? call.constant(2) : Scalar::from_real(x.type(), call.real("value", 0));
  op.value = value.value_or(Scalar());
  const Value padded = ir::apply(op, {x});
  if (value) return padded;
  const Value inside = ir::apply(op, {fill(call.graph(), Scalar::from_integer(boolean, 1), x.shape())});
  return select(inside, padded, call.scalar_input(2));
}

Value pad_by_wrapping(Value x, const Shape& before, const Shape& after) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (same(before[axis], 0) && same(after[axis], 0)) continue;
    const Dim size = x.size(axis);
    check(size > 0, "axis {} of data ({}) is empty, so cannot wrap", axis, x.tensor_type());
    const Value positions = iota(x.graph(), {before[axis] + size + after[axis]}, 0);
    const Value shifted = positions + ops::size_like(positions, -before[axis] % size);
    x = ops::gather(x, axis, map(ScalarOp::rem, {shifted, ops::size_like(positions, size)}));
  }
  return x;
}

Results import_pad(Call& call) {
  Value x = call.input(0);
  const Axes axes = call.optional_input(3) ? resolve_axes(call.sizes(3), x.rank()) : axis_range(0, x.rank());
  const Shape pads = call.required_sizes(1, 11, "pads");
  check(pads.size() == 2 * axes.size(), "pads is {}, but must have length {}", pads, 2 * axes.size());
  Shape before(x.rank());
  Shape after(x.rank());
  for (size_t index = 0; index < axes.size(); ++index) {
    before[axes[index]] = pads[index];
    after[axes[index]] = pads[index + axes.size()];
  }
  const std::string_view mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "constant") return pad_with_value(call, x, {before, after});

  call.ignore("value");
  call.optional_input(2);
  for (int axis = 0; axis < x.rank(); ++axis) {  // Negative amounts cut first.
    if (before[axis] >= 0 && after[axis] >= 0) continue;
    x = slice(x, axis, -min(before[axis], 0), x.size(axis) + min(before[axis], 0) + min(after[axis], 0));
    before[axis] = max(before[axis], 0);
    after[axis] = max(after[axis], 0);
  }
  if (mode == "wrap") return pad_by_wrapping(x, before, after);
  return ir::apply(ops::Pad{before, after, mode == "edge" ? PaddingMode::edge : PaddingMode::reflection}, {x});
}

Results center_crop_pad(Call& call) {
  const Value x = call.input(0);
  const std::optional<Shape> listed = call.list("axes");
  const Axes axes = listed ? resolve_axes(*listed, x.rank()) : axis_range(0, x.rank());
  const Shape sizes = call.sizes(1);
  ops::check_list("shape", sizes, axes.size(), 0);
  ops::Pad op{Shape(x.rank()), Shape(x.rank())};
  for (size_t index = 0; index < axes.size(); ++index) {
    const Dim gain = sizes[index] - x.size(axes[index]);
    op.beginning_padding[axes[index]] = select(gain < 0, -(-gain / 2), gain / 2);
    op.ending_padding[axes[index]] = gain - op.beginning_padding[axes[index]];
  }
  return ir::apply(std::move(op), {x});
}

Results trilu(Call& call) {
  const Dim diagonal = call.optional_input(1) ? call.size(1) : 0;
  return ir::apply(ops::Triangular{call.flag("upper", true), diagonal}, {call.input(0)});
}

}  // namespace

Family slicing_importers() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", import_concat},
      {"DynamicSlice", import_slice},
      {"Pad", import_pad},
      {"Slice", import_slice},
      {"Split", split},
      {"Trilu", trilu},
      {"com.microsoft.Trilu", trilu},
  };
}

}  // namespace weft::onnx
