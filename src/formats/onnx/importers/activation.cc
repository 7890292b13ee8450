// Activation functions.
#include "ops/activation.h"

#include <cmath>
#include <numbers>

#include "formats/onnx/importers/common.h"

namespace weft::onnx {
namespace {

Importer named(std::string_view name) {
  return [=](Call& call) { return apply_named(name, {call.input(0)}); };
}

// A function of one float tensor, which it is given in at least 32 bits.
Importer formula(Value (*compute)(Call&, Value)) {
  return [=](Call& call) {
    const Value x = call.input(0, float_types);
    return cast(compute(call, widened(x)), x.type());
  };
}

Value leaky_relu(Call& call, Value x) { return ir::apply(ops::LeakyRelu{call.real("alpha", 0.01F)}, {x}); }
Value elu(Call& call, Value x) { return ir::apply(ops::Elu{call.real("alpha", 1)}, {x}); }
Value mish(Call&, Value x) { return x * map(ScalarOp::tanh, apply_named("softplus", {x})); }

Value selu(Call& call, Value x) {
  return ir::apply(ops::Elu{call.real("alpha", 1.6732632F)}, {x}) * call.real("gamma", 1.050701F);
}

Value celu(Call& call, Value x) {
  const double alpha = call.real("alpha", 1);
  return max(x, 0.0) + min(map(ScalarOp::expm1, x / alpha) * alpha, 0.0);
}

Value hard_sigmoid(Call& call, Value x) {
  return ir::apply(ops::HardSigmoid{call.real("alpha", 0.2F), call.real("beta", 0.5F)}, {x});
}

Value swish(Call& call, Value x) {
  const double alpha = call.real("alpha", 1);
  return x * map(ScalarOp::sigmoid, alpha == 1 ? x : x * alpha);
}

Value thresholded_relu(Call& call, Value x) { return select(map(ScalarOp::less, {call.real("alpha", 1), x}), x, 0.0); }

// (1 + tanh(y)) / 2 is sigmoid(2y), which does not cancel for negative y.
Value gelu(Call& call, Value x) {
  if (call.choice("approximate", {"none", "tanh"}) == "none") return apply_named("gelu", {x});
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * map(ScalarOp::sigmoid, x * (x * x * (0.044715 * scale) + scale));
}

Results prelu(Call& call) {
  const Value x = call.input(0);
  ops::check_stretches({call.input(1), "slope"}, x.shape());
  return apply_named("prelu", {x, call.input(1)});
}

Results clip(Call& call) {
  Value x = call.input(0, number_types);
  ops::Clamp clamp;
  if (call.opset() < 11) {
    if (const auto low = call.attribute<float>("min")) clamp.min_value = Scalar::from_real(float32, *low);
    if (const auto high = call.attribute<float>("max")) clamp.max_value = Scalar::from_real(float32, *high);
    return ir::apply(clamp, {x});
  }
  const bool has_low = static_cast<bool>(call.optional_input(1, {x.type()}));
  const bool has_high = static_cast<bool>(call.optional_input(2, {x.type()}));
  if (has_low) clamp.min_value = call.constant(1);
  if (has_high) clamp.max_value = call.constant(2);
  if (has_low && !clamp.min_value) x = apply_named("max", {x, call.scalar_input(1)});
  x = ir::apply(clamp, {x});
  return has_high && !clamp.max_value ? apply_named("min", {x, call.scalar_input(2)}) : x;
}

}  // namespace

Family activation_importers() {
  return {
      {"Celu", formula(celu)},
      {"Clip", clip},
      {"Elu", formula(elu)},
      {"Gelu", formula(gelu)},
      {"HardSigmoid", formula(hard_sigmoid)},
      {"HardSwish", named("hardSwish")},
      {"LeakyRelu", formula(leaky_relu)},
      {"Mish", formula(mish)},
      {"PRelu", prelu},
      {"Relu", named("relu")},
      {"Selu", formula(selu)},
      {"Sigmoid", named("sigmoid")},
      {"Softplus", named("softplus")},
      {"Softsign", named("softsign")},
      {"Swish", formula(swish)},
      {"Tanh", named("tanh")},
      {"ThresholdedRelu", formula(thresholded_relu)},
  };
}

}  // namespace weft::onnx
