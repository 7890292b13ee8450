// The softmax family and the normalisations.
#include "formats/onnx/importers/normalization.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/schema.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace weft::onnx {
namespace {

using ops::Reduction;

Value reduced(Reduction kind, Value x, Axes axes) { return ir::apply(ops::Reduce{kind, std::move(axes), true}, {x}); }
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
  const double momentum = call.real("momentum", 0.9F);
  const Value x = call.input(0, float_types);
  // Without `spatial`, each element of an image is a channel. MXNet's exporter clears it and means nothing by that.
  const bool is_flat = !call.flag("spatial", true) && x.rank() > 2 && call.input(1).rank() > 1;
  const Value channels =
      widened(is_flat || x.rank() == 1 ? reshape(x, {x.size(0), product(std::span(x.shape()).subspan(1))}) : x);
  const auto at = [&](int position) {
    const Value given = parameter(call, position, x);
    return is_flat ? flat(given) : given;
  };
  const auto normalized = [&](Value mean, Value variance) {
    const Value y = ir::apply(ops::BatchNormalization{1, epsilon(call)}, {channels, mean, variance, at(1), at(2)});
    return cast(reshape(y, x.shape()), x.type());
  };
  const Value y = normalized(at(3), at(4));
  if (!call.flag("training_mode")) return y;

  Axes others = axis_range(0, channels.rank());
  others.erase(others.begin() + 1);
  const Value mean = ops::mean(channels, others);
  const Value deviations = channels - ops::spread(mean, channels, others);
  const Value variance = ops::mean(deviations * deviations, others);
  const auto running = [&](int position, Value current) {
    return cast(at(position) * momentum + current * (1 - momentum), call.input(position).type());
  };
  return {normalized(mean, variance), running(3, mean), running(4, variance)};
}

Results mean_variance_normalization(Call& call) {
  const Value x = widened(call.input(0, float_types));
  const Shape listed = call.list("axes").value_or(Shape{0, 2, 3});
  const Axes axes = listed.empty() ? axis_range(0, x.rank()) : resolve_axes(listed, x.rank());
  const Value deviations = x - reduced(Reduction::mean, x, axes);
  const Value spread = sqrt(reduced(Reduction::mean, deviations * deviations, axes));
  return cast(deviations / (spread + call.real("epsilon", 1e-9F)), call.input(0).type());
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
  const int axis = resolve_axis(call.integer("axis", -1), x.rank());
  return cast(rms_normalized(x, axis, epsilon(call), cast(scale, x.type())), scale.type());
}

// Before opset 21 the scale and bias have an entry for each group, and since then for each channel.
Results group_normalization(Call& call) {
  const DataType type = call.input(0, float_types).type();
  const Value x = stashed(call, call.input(0));
  const auto groups = call.required<int64_t>("num_groups");
  check(x.rank() >= 2 && groups > 0 ? x.size(1) % groups == 0 : false,
        "the channels of X ({}) do not divide into {} groups", call.input(0).tensor_type(), groups);
  const Shape grouped{x.size(0), groups, product(std::span(x.shape()).subspan(1)) / groups};
  Value y = ir::apply(ops::InstanceNormalization{epsilon(call)}, {reshape(x, grouped)});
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

Value log_softmax(Value x, int axis) { return ir::apply(ops::LogSoftmax{axis}, {x}); }

Value log_sum_exp(Value x, const Axes& axes) {
  const Value maximum = reduced(Reduction::max, widened(x), axes);
  return cast(maximum + ops::excess_over(maximum, widened(x), axes), x.type());
}

Value rms_normalized(Value x, int axis, double epsilon, Value scale) {
  const ops::RmsNorm op{axis, epsilon};
  if (same(scale.shape(), ops::sizes_of(x, axis_range(axis, x.rank())))) return ir::apply(op, {x, scale});
  return apply_named("mul", {ir::apply(op, {x}), scale});
}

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
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},  // ONNX Runtime's older name for it.
      {"Softmax", along_axis(softmax)},
  };
}

}  // namespace weft::onnx
