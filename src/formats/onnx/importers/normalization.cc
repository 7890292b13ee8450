// The softmax family and the normalisations.
#include "ops/normalization.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tensor_reader.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace weft::onnx {
namespace {

using ops::Reduction;

Value reduced(Reduction kind, Value x, Axes axes) { return ir::apply(ops::Reduce{kind, std::move(axes), true}, {x}); }
Value sqrt(Value x) { return map(ScalarOp::sqrt, x); }
double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

// Before opset 13, these treat all the axes from `axis` on as one.
Importer along_axis(Value (*compute)(Value, int)) {
  return [=](Call& call) {
    const Value x = call.input(0, float_types);
    const int axis = resolve_axis(call.integer("axis", call.opset() < 13 ? 1 : -1), x.rank());
    if (call.opset() >= 13) return compute(x, axis);
    const Dim length = product(std::span(x.shape()).subspan(axis));
    return reshape(compute(reshape(x, ops::splice(x.shape(), axis, x.rank() - axis, {length})), axis), x.shape());
  };
}

Value softmax(Value x, int axis) { return ir::apply(ops::Softmax{axis}, {x}); }

// The maximum's own term, 1, stays out of the sum, where it would swallow small ones.
Value log_softmax(Value x, int axis) {
  const Value shifted = widened(x) - reduced(Reduction::max, widened(x), {axis});
  const Value is_maximum = map(ScalarOp::equal, {shifted, 0.0});
  const Value ties = reduced(Reduction::sum, cast(is_maximum, shifted.type()), {axis}) - 1.0;
  const Value smaller = reduced(Reduction::sum, select(is_maximum, 0.0, map(ScalarOp::exp, shifted)), {axis});
  return cast(shifted - map(ScalarOp::log1p, ties + smaller), x.type());
}

Value hardmax(Value x, int axis) {
  const Value winner = ir::apply(ops::ArgMinMax{ops::Extreme::max, axis, true, int64}, {x});
  return cast(map(ScalarOp::equal, {iota(x.graph(), x.shape(), axis), winner}), x.type());
}

// A scale, bias or statistic, which may be stored in another float type than `x`, in the type that `x` is computed in.
Value parameter(Call& call, int position, Value x) {
  return cast(call.input(position, float_types), widened(x).type());
}

// `x` in the precision that the attribute asks for, and never below 32 bits.
Value stashed(Call& call, Value x) {
  return data_type(call.integer("stash_type", 1)) == float64 ? cast(x, float64) : widened(x);
}

Results batch_normalization(Call& call) {
  call.ignore("momentum");
  if (call.flag("training_mode")) fail(ErrorKind::unsupported, "training_mode is 1, and training is not supported");
  if (!call.flag("spatial", true)) fail(ErrorKind::unsupported, "spatial is 0, which is not supported");
  const Value x = call.input(0, float_types);
  const Value channels = x.rank() == 1 ? reshape(x, {x.size(0), 1}) : x;
  const auto at = [&](int position) { return parameter(call, position, x); };
  return reshape(apply_widened(ops::BatchNormalization{1, epsilon(call)}, {channels, at(3), at(4), at(1), at(2)}),
                 x.shape());
}

Results instance_normalization(Call& call) {
  return apply_widened(ops::InstanceNormalization{epsilon(call)}, {call.input(0), call.input(1), call.input(2)});
}

Axes trailing_axes(Call& call, Value x) {
  return axis_range(resolve_axis(call.integer("axis", -1), x.rank()), x.rank());
}

Results layer_normalization(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value x = stashed(call, call.input(0));
  const Axes axes = trailing_axes(call, x);
  const ops::LayerNormalization op{axes, epsilon(call)};
  const auto affine = [&](Value given, std::string_view name) {
    if (given) ops::check_stretches({given, name}, x.shape());
    return given ? cast(given, x.type()) : given;
  };
  const Value scale = affine(call.input(1, {type}), "Scale");
  const Value bias = affine(call.optional_input(2, {type}), "B");
  const auto fits = [&](Value given) { return !given || same(given.shape(), ops::sizes_of(x, axes)); };
  Value y;
  if (fits(scale) && fits(bias)) {
    y = ir::apply(op, {x, scale, bias});
  } else {
    y = ir::apply(op, {x}) * scale;
    if (bias) y = y + bias;
  }
  if (call.output_count() == 1) return cast(y, type);

  const DataType stash = data_type(call.integer("stash_type", 1));
  const Value mean = reduced(Reduction::mean, x, axes);
  const Value variance = reduced(Reduction::mean, (x - mean) * (x - mean), axes);
  return {cast(y, type), cast(mean, stash), cast(1.0 / sqrt(variance + op.epsilon), stash)};
}

Results rms_normalization(Call& call) {
  const Value x = stashed(call, call.input(0, float_types));
  const Value scale = call.input(1, float_types);
  ops::check_stretches({scale, "scale"}, x.shape());
  const Value rms = sqrt(reduced(Reduction::mean, x * x, trailing_axes(call, x)) + epsilon(call));
  return cast(x / rms * cast(scale, x.type()), scale.type());
}

// Before opset 21 the scale and bias have an entry for each group, and since then for each channel.
Results group_normalization(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value x = stashed(call, call.input(0));
  const auto groups = call.required<int64_t>("num_groups");
  check(x.rank() >= 2 && groups > 0 ? x.size(1) % groups == 0 : false,
        "the channels of X ({}) do not divide into {} groups", call.input(0).tensor_type(), groups);
  const Shape grouped{x.size(0), groups, product(std::span(x.shape()).subspan(1)) / groups};
  Value y = ir::apply(ops::LayerNormalization{Axes{2}, epsilon(call)}, {reshape(x, grouped)});
  if (call.opset() >= 21) y = reshape(y, x.shape());
  const auto affine = [&](int position, std::string_view name) {
    ops::check_shape({call.input(position, {type}), name}, {y.size(1)});
    return broadcast(cast(call.input(position), x.type()), y.shape(), {1});
  };
  const Value scaled = y * affine(1, "scale");
  return cast(reshape(scaled + affine(2, "bias"), x.shape()), type);
}

Results lp_normalization(Call& call) {
  const Value x = widened(call.input(0, float_types));
  const int64_t p = call.integer("p", 2);
  check(p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
  const Value norm =
      reduced(p == 1 ? Reduction::l1 : Reduction::l2, x, {resolve_axis(call.integer("axis", -1), x.rank())});
  return cast(select(map(ScalarOp::equal, {norm, 0.0}), 0.0, x / norm), call.input(0).type());
}

// The mean square of neighbouring channels is an average pool down the channels.
Results lrn(Call& call) {
  const Value x = widened(call.input(0, float_types));
  check(x.rank() >= 2, "X ({}) has no channels", call.input(0).tensor_type());
  const Dim size = call.required<int64_t>("size");
  const ops::Pool2d pool{
      .window_dimensions = Shape{size, 1}, .padding = Shape{(size - 1) / 2, size / 2, 0, 0}, .counts_padding = true};
  const Value squares = reshape(x * x, {x.size(0), 1, x.size(1), product(std::span(x.shape()).subspan(2))});
  const Value energy =
      reshape(ir::apply(pool, {squares}), x.shape()) * call.real("alpha", 1e-4F) + call.real("bias", 1);
  return cast(x / map(ScalarOp::pow, {energy, call.real("beta", 0.75F)}), call.input(0).type());
}

}  // namespace

Family normalization_importers() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"Hardmax", along_axis(hardmax)},
      {"InstanceNormalization", instance_normalization},
      {"LRN", lrn},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", along_axis(log_softmax)},
      {"LpNormalization", lp_normalization},
      {"RMSNormalization", rms_normalization},
      {"Softmax", along_axis(softmax)},
  };
}

}  // namespace weft::onnx
