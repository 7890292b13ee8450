#include "ops/normalization.h"

#include "ops/define.h"
#include "ops/lowering.h"
#include "ops/reduction.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

// x * scale + bias, where either may be absent and both lie along `axes`.
Value scale_and_shift(Value x, Value scale, Value bias, const Axes& axes) {
  if (scale) x = x * broadcast(scale, x.shape(), axes);
  return bias ? x + broadcast(bias, x.shape(), axes) : x;
}

}  // namespace

Shape Softmax::infer(Argument input) const {
  check_axis(input, axis);
  return input.shape();
}

Value Softmax::lower(Value input) const {
  const Value terms = map(ScalarOp::exp, input - spread(reduce(Combiner::max, input, {axis}), input, {axis}));
  return terms / spread(reduce(Combiner::sum, terms, {axis}), input, {axis});
}

Shape LogSoftmax::infer(Argument input) const {
  check_axis(input, axis);
  return input.shape();
}

Value LogSoftmax::lower(Value input) const {
  const Value maximum = ir::apply(Reduce{Reduction::max, Axes{axis}, true}, {input});
  return input - maximum - excess_over(maximum, input, {axis});
}

// The maximum's own term, 1, stays out of the sum, where it would swallow small ones.
Value excess_over(Value maximum, Value x, const Axes& axes) {
  const auto sum = [&](Value terms) { return ir::apply(Reduce{Reduction::sum, axes, true}, {terms}); };
  const Value is_maximum = map(ScalarOp::equal, {x, maximum});
  const Value ties = sum(cast(is_maximum, x.type())) - 1.0;
  return map(ScalarOp::log1p, ties + sum(select(is_maximum, 0.0, map(ScalarOp::exp, x - maximum))));
}

Shape BatchNormalization::infer(Argument input, Argument mean, Argument variance, Argument scale, Argument bias) const {
  check_axis(input, axis);
  for (const Argument& operand : {mean, variance, scale, bias}) check_shape(operand, {input.size(axis)});
  return input.shape();
}

Value BatchNormalization::lower(Value input, Value mean, Value variance, Value scale, Value bias) const {
  const Value deviation = map(ScalarOp::sqrt, variance + epsilon);
  const Value factor = scale ? scale / deviation : 1.0 / deviation;
  return scale_and_shift(input - broadcast(mean, input.shape(), {axis}), factor, bias, {axis});
}

Shape InstanceNormalization::infer(Argument input, Argument scale, Argument bias) const {
  for (const Argument& operand : {scale, bias}) {
    check_shape(operand, {input.size(image_layout(layout, input.rank()).channel)});
  }
  return input.shape();
}

Value InstanceNormalization::lower(Value input, Value scale, Value bias) const {
  const Layout axes = image_layout(layout, input.rank());
  return scale_and_shift(ir::apply(LayerNormalization{axes.spatial, epsilon}, {input}), scale, bias, {axes.channel});
}

Axes LayerNormalization::axes_for(int rank) const { return axes.value_or(axis_range(1, rank)); }

Shape LayerNormalization::infer(Argument input, Argument scale, Argument bias) const {
  const Axes over = axes_for(input.rank());
  check_axes(input, over);
  for (const Argument& operand : {scale, bias}) check_shape(operand, sizes_of(input, over));
  return input.shape();
}

Value LayerNormalization::lower(Value input, Value scale, Value bias) const {
  const Axes over = axes_for(input.rank());
  const Value centred = input - spread(mean(input, over), input, over);
  const Value deviation = map(ScalarOp::sqrt, mean(centred * centred, over) + epsilon);
  return scale_and_shift(centred / spread(deviation, input, over), scale, bias, over);
}

Shape RmsNorm::infer(Argument input, Argument scale) const {
  check_axis(input, axis);
  check_shape(scale, sizes_of(input, axis_range(axis, input.rank())));
  return input.shape();
}

Value RmsNorm::lower(Value input, Value scale) const {
  const Axes over = axis_range(axis, input.rank());
  const Value mean_square = ir::apply(Reduce{Reduction::mean, over, true}, {input * input});
  return scale_and_shift(input / map(ScalarOp::sqrt, mean_square + epsilon), scale, {}, over);
}

Shape Moments::infer(Argument input) const {
  check_axes(input, axes);
  return splice(reduced_shape(input.shape(), axes, true), input.rank(), 0, {int64_t{count}});
}

Value Moments::lower(Value input) const {
  const Value rough = mean(input, axes);
  const Value centred = input - spread(rough, input, axes);
  const Value rest = mean(centred, axes);
  const Shape shape = splice(reduced_shape(input.shape(), axes, true), input.rank(), 0, {1});
  return ir::concat(
      {reshape(rough, shape), reshape(rest, shape), reshape(mean(centred * centred, axes) - rest * rest, shape)},
      input.rank());
}

constinit const Definition Softmax::definition = define<Softmax>();
constinit const Definition LogSoftmax::definition = define<LogSoftmax>();
constinit const Definition BatchNormalization::definition = define<BatchNormalization>();
constinit const Definition InstanceNormalization::definition = define<InstanceNormalization>();
constinit const Definition LayerNormalization::definition = define<LayerNormalization>();
constinit const Definition RmsNorm::definition = define<RmsNorm>();
constinit const Definition Moments::definition = define<Moments>();

Family normalization_family() {
  return {&Softmax::definition, &BatchNormalization::definition, &InstanceNormalization::definition,
          &LayerNormalization::definition};
}

}  // namespace weft::ops
