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
  const Value weights = cast(map(ScalarOp::rem, {coordinates, unit}), image.type()) / size_like(image, 2 * out);
  return ir::apply(Interpolate{axis}, {image, coordinates / unit, (coordinates + number(2 * out - 1)) / unit, weights});
}

int axis_of(const void* interpolate) { return static_cast<const Interpolate*>(interpolate)->axis; }

std::vector<TensorType> infer_interpolation(const void* options, Operands operands) {
  return {{operands[0].type(), splice(operands[0].shape(), axis_of(options), 1, operands[3].shape())}};
}

std::vector<Value> lower_interpolation(const void* options, Operands operands) {
  const auto term = [&](Value indices, Value weights) {
    const Value samples = gather(operands[0], axis_of(options), indices);
    return samples * broadcast(weights, samples.shape(), {axis_of(options)});
  };
  return {term(operands[1], 1.0 - operands[3]) + term(operands[2], operands[3])};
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
  Value image = rounds ? cast(input, bit_width(input.type()) > 16 ? float64 : float32) : input;
  // Gathering along an inner axis is the slow step, so it comes when the image is smallest.
  Axes order;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if ((shape[axis] < input.size(axis)).is_certain()) order.push_back(axis);
  }
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    if (!same(shape[axis], input.size(axis)) && std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  for (const int axis : order) image = resample(image, axis, shape[axis], mode);
  return rounds ? cast(map(ScalarOp::round_even, image), input.type()) : image;
}

constinit const Definition Resample2d::definition = define<Resample2d>();
constinit const ir::Definition Interpolate::definition{
    "interpolate",
    infer_interpolation,
    lower_interpolation,
    [](const void* options) { return format("axis {}", axis_of(options)); },
    nullptr,
    [](const void* options, ir::Key& key) { key.add(axis_of(options)); }};

Family resampling_family() { return {&Resample2d::definition}; }

}  // namespace weft::ops
