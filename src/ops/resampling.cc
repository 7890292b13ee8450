#include "ops/resampling.h"

#include <algorithm>
#include <cmath>

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

// Coordinates are counted in units of 1 / (2 * out), which makes them integers.
Value resample(Value image, int axis, Dim out, InterpolationMode mode) {
  const Dim in = image.size(axis);
  const Value positions = iota(image.graph(), {out}, 0);
  const auto number = [&](Dim size) { return size_like(positions, size); };
  const ir::MapOperand unit = number(2 * out);
  const Value centres = positions * number(2 * in) + number(in);
  if (mode == InterpolationMode::nearest_neighbor) return gather(image, axis, (centres - 1.0) / unit);

  const Value coordinates = min(max(centres - number(out), 0.0), number((in - 1) * 2 * out));
  const DataType type = interpolated_type(image.type());
  const Value remainders = cast(map(ScalarOp::rem, {coordinates, unit}), type);
  return interpolate_between(image, axis, coordinates / unit, (coordinates + number(2 * out - 1)) / unit,
                             remainders / size_like(remainders, 2 * out));
}

int axis_of(const void* interpolate) { return static_cast<const Interpolate*>(interpolate)->axis; }

std::vector<TensorType> infer_interpolation(const void* options, Operands operands) {
  return {{operands[2].type(), splice(operands[0].shape(), axis_of(options), 1, {operands[2].size(0)})}};
}

// A few taps are a gather each, which spares a tensor with an axis for them.
std::vector<Value> lower_interpolation(const void* options, Operands operands) {
  constexpr int64_t few_taps = 4;
  const int axis = axis_of(options);
  const auto terms = [&](Value indices, Value weights) {
    const Value samples = cast(gather(operands[0], axis, indices), weights.type());
    return samples * broadcast(weights, samples.shape(), axis_range(axis, axis + weights.rank()));
  };
  const Dim taps = operands[2].size(1);
  if (!taps.is_static() || taps.example() > few_taps)
    return {reduce(Combiner::sum, terms(operands[1], operands[2]), {axis + 1})};
  Value sum;
  for (int64_t tap = 0; tap < taps.example(); ++tap) {
    const Value term = terms(take(operands[1], 1, tap), take(operands[2], 1, tap));
    sum = sum ? sum + term : term;
  }
  return {sum};
}

// Signed integers have positions with ten bits of fraction.
Value resize_axis(const ResizeImage& op, Value image, DataType type, int axis, Dim length) {
  const Dim ends = op.aligns_corners ? min(length - 1, 1) : 0;
  const Dim from = image.size(axis) - ends;
  const Dim to = length - ends;
  const bool is_nearest = op.mode == InterpolationMode::nearest_neighbor;
  if (is_nearest && !op.aligns_corners && (to % from == 0).is_certain())
    return ir::apply(Resample2d{.sizes = Shape{length}, .axes = {axis}}, {image});
  const auto real = [&](Dim size) { return cast(size_value(image.graph(), size), float32); };
  const bool is_fixed = is_signed_integer(type) && !is_nearest;
  const Value step = is_fixed ? real((from * 1024 + to / 2) / to) / 1024.0 : real(from) / real(to);
  const Value outputs = cast(iota(image.graph(), {length}, 0), float32);
  Value positions = (op.has_half_pixels ? outputs + 0.5 : outputs) * step;
  if (is_fixed) positions = map(ScalarOp::floor, positions * 1024.0) / 1024.0;
  const auto index = [&](Value position) {
    return min(max(cast(position, int64), 0.0), size_value(image.graph(), image.size(axis) - 1));
  };
  if (is_nearest) return gather(image, axis, index(op.aligns_corners ? positions + 0.5 : positions));
  if (op.has_half_pixels) positions = max(positions - 0.5, 0.0);
  const Value below = map(ScalarOp::floor, positions);
  return interpolate_between(image, axis, index(below), index(below + 1.0),
                             cast(positions - below, interpolated_type(type)));
}

}  // namespace

Shape Resample2d::infer(Argument input) const {
  check_axes(input, axes);
  if (sizes) check_list("sizes", *sizes, axes.size(), 0);
  const std::vector<double> factors = sizes || !scales ? std::vector(axes.size(), 1.0) : *scales;
  check(factors.size() == axes.size(), "scales is {}, but must have length {}", factors, axes.size());
  Shape shape = input.shape();
  for (size_t index = 0; index < axes.size(); ++index) {
    const auto factor = static_cast<float>(factors[index]);
    check(factor > 0 && std::isfinite(factor), "scales is {}, but each must be positive and finite", factors);
    Dim& size = shape[axes[index]];
    if (sizes) size = (*sizes)[index];
    if (factor != 1) size = (ir::Real(size) * ir::Real(factor)).floor();
  }
  return shape;
}

void Resample2d::check_webnn(Operands) const { check(axes.size() == 2, "axes is {}, but must have length 2", axes); }

Value Resample2d::lower(Value input) const {
  const Shape shape = infer({input, "input"});
  const bool rounds = mode == InterpolationMode::linear && !is_float(input.type());
  Value image = input;
  for (const int axis : resampling_order(input.shape(), shape)) image = resample(image, axis, shape[axis], mode);
  return rounds && image != input ? cast(map(ScalarOp::round_even, image), input.type()) : image;
}

std::vector<TensorType> ResizeImage::infer(Operands operands) const {
  const Argument image{operands[0], "input"};
  check(image.rank() == 4, "{} must have rank 4", image);
  check(height > 0 && width > 0 && image.size(1) > 0 && image.size(2) > 0, "{} cannot be resized to {} by {}", image,
        height, width);
  return {{image.type(), {image.size(0), height, width, image.size(3)}}};
}

std::vector<Value> ResizeImage::lower(Operands operands) const {
  const Shape shape = infer(operands)[0].shape;
  const DataType type = operands[0].type();
  Value image = operands[0];
  for (const int axis : resampling_order(image.shape(), shape))
    image = resize_axis(*this, image, type, axis, shape[axis]);
  if (image.type() == type) return {image};
  const Scalar half = Scalar::from_real(image.type(), 0.5);
  if (unsigned_types.contains(type)) return {cast(image + half, type)};
  return {is_float(type) ? cast(image, type)
                         : cast(image + select(map(ScalarOp::less, {image, 0.0}), -0.5, half), type)};
}

Value interpolate_between(Value image, int axis, Value below, Value above, Value shares) {
  const Shape shape{shares.size(0), 2};
  const Value is_first = map(ScalarOp::equal, {iota(image.graph(), shape, 1), 0.0});
  const auto pairs = [&](Value first, Value second) {
    return select(is_first, broadcast(first, shape, {0}), broadcast(second, shape, {0}));
  };
  return ir::apply(Interpolate{axis}, {image, pairs(below, above), pairs(1.0 - shares, shares)});
}

bool only_repeats(Value value) {
  const auto* op = value.as<Resample2d>();
  if (op == nullptr || op->mode != InterpolationMode::nearest_neighbor) return false;
  return std::ranges::all_of(op->axes, [&](int axis) {
    const Dim before = value.operand(0).size(axis);
    const int64_t factor = value.size(axis).example() / std::max(before.example(), int64_t{1});
    return factor > 0 && same(value.size(axis), before * factor);
  });
}

DataType interpolated_type(DataType image) { return image == float32 || bit_width(image) <= 16 ? float32 : float64; }

Axes resampling_order(const Shape& before, const Shape& after) {
  Axes shrinking;
  Axes others;
  for (int axis = 0; axis < std::ssize(before); ++axis) {
    // A frame of any size is mostly brought down to a model's own.
    const bool shrinks =
        (after[axis] < before[axis]).is_certain() || (after[axis].is_static() && !before[axis].is_static());
    if (!same(after[axis], before[axis])) (shrinks ? shrinking : others).push_back(axis);
  }
  shrinking.insert(shrinking.end(), others.rbegin(), others.rend());
  return shrinking;
}

constinit const Definition Resample2d::definition = define<Resample2d>();
constinit const ir::Definition ResizeImage::definition = define_internal<ResizeImage>("resize_image");
constinit const ir::Definition Interpolate::definition{
    "interpolate",
    infer_interpolation,
    lower_interpolation,
    [](const void* options) { return format("axis {}", axis_of(options)); },
    nullptr,
    [](const void* options, ir::Key& key) { key.add(axis_of(options)); }};

Family resampling_family() { return {&Resample2d::definition}; }

}  // namespace weft::ops
