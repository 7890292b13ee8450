// Activation functions.
#include "ops/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"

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

// As the operator, since the function jumps there and rewrites must see that.
Value exceeds(Value x, double threshold) {
  return cast(apply_named("greater", {x, fill(x.graph(), Scalar::from_real(x.type(), threshold), {})}), boolean);
}

struct Parametric {
  std::string_view name;
  Value (*compute)(Value x, double alpha, double beta);
  int parameter_count = 0;
  float alpha = 0;
  float beta = 0;
};

constexpr auto parametric = std::to_array<Parametric>({
    {"Relu", [](Value x, double, double) { return apply_named("relu", {x}); }},
    {"Sigmoid", [](Value x, double, double) { return apply_named("sigmoid", {x}); }},
    {"Softplus", [](Value x, double, double) { return apply_named("softplus", {x}); }},
    {"Softsign", [](Value x, double, double) { return apply_named("softsign", {x}); }},
    {"Tanh", [](Value x, double, double) { return apply_named("tanh", {x}); }},
    {"Elu", [](Value x, double a, double) { return ir::apply(ops::Elu{a}, {x}); }, 1, 1},
    {"LeakyRelu", [](Value x, double a, double) { return ir::apply(ops::LeakyRelu{a}, {x}); }, 1, 0.01F},
    {"ThresholdedRelu", [](Value x, double a, double) { return select(exceeds(x, a), x, 0.0); }, 1, 1},
    {"Affine", [](Value x, double a, double b) { return x * a + b; }, 2, 1, 0},
    {"Clip", [](Value x, double a, double b) { return min(max(x, a), b); }, 2, -INFINITY, INFINITY},
    {"HardSigmoid", [](Value x, double a, double b) { return ir::apply(ops::HardSigmoid{a, b}, {x}); }, 2, 0.2F, 0.5F},
    {"ScaledTanh", [](Value x, double a, double b) { return map(ScalarOp::tanh, x * b) * a; }, 2, 1, 1},
    {"Selu", [](Value x, double a, double b) { return ir::apply(ops::Elu{a}, {x}) * b; }, 2, 1.6732632F, 1.050701F},
});

const Parametric& parametric_called(std::string_view name) {
  const auto same_letter = [](char a, char b) { return (a | ' ') == (b | ' '); };
  for (const Parametric& each : parametric) {
    if (std::ranges::equal(each.name, name, same_letter)) return each;
  }
  fail(ErrorKind::unsupported, "the activation {} is not supported", quote(name));
}

Value with_parameters(Call& call, Value x) {
  const Parametric& kind = parametric_called(call.node().type);
  return kind.compute(x, call.real("alpha", kind.alpha), kind.parameter_count > 1 ? call.real("beta", kind.beta) : 0);
}

Value mish(Call&, Value x) { return x * map(ScalarOp::tanh, apply_named("softplus", {x})); }

Value selu(Call& call, Value x) {
  const Parametric& kind = parametric_called("Selu");
  return kind.compute(x, call.real("alpha", kind.alpha), call.real("gamma", kind.beta));
}

Value celu(Call& call, Value x) {
  const double alpha = call.real("alpha", 1);
  return max(x, 0.0) + min(map(ScalarOp::expm1, x / alpha) * alpha, 0.0);
}

Value import_swish(Call& call, Value x) { return swish(x, call.real("alpha", 1)); }

Value gelu(Call& call, Value x) {
  return call.choice("approximate", {"none", "tanh"}) == "none" ? apply_named("gelu", {x}) : approximate_gelu(x);
}

// The first input is the gate of the second.
Importer gated(Value (*activate)(Call&, Value)) {
  return [=](Call& call) {
    const Value gate = call.input(0, float_types);
    ops::check_shape({call.input(1, {gate.type()}), "B"}, gate.shape());
    return cast(activate(call, widened(gate)) * widened(call.input(1)), gate.type());
  };
}

Results shrink(Call& call) {
  const DataType type = call.input(0, number_types).type();
  const Value x = is_float(type) ? widened(call.input(0)) : cast(call.input(0), float64);
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5F);
  return cast(select(exceeds(-x, limit), x + bias, select(exceeds(x, limit), x - bias, 0.0)), type);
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

Activation::Activation(std::string_view given) {
  const Parametric& kind = parametric_called(given);
  name = kind.name;
  alpha = kind.alpha;
  beta = kind.beta;
}

int Activation::parameter_count() const { return parametric_called(name).parameter_count; }
Value Activation::operator()(Value x) const { return parametric_called(name).compute(x, alpha, beta); }

// (1 + tanh(y)) / 2 is sigmoid(2y), which does not cancel for negative y.
Value approximate_gelu(Value x) {
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * map(ScalarOp::sigmoid, x * (x * x * (0.044715 * scale) + scale));
}

Value swish(Value x, double alpha) { return x * map(ScalarOp::sigmoid, alpha == 1 ? x : x * alpha); }

Family activation_importers() {
  return {
      {"Celu", formula(celu)},
      {"Clip", clip},
      {"Elu", formula(with_parameters)},
      {"GeGLU", gated(gelu)},
      {"Gelu", formula(gelu)},
      {"HardSigmoid", formula(with_parameters)},
      {"HardSwish", named("hardSwish")},
      {"LeakyRelu", formula(with_parameters)},
      {"Mish", formula(mish)},
      {"PRelu", prelu},
      {"Relu", named("relu")},
      {"Selu", formula(selu)},
      {"Shrink", shrink},
      {"Sigmoid", named("sigmoid")},
      {"Softplus", named("softplus")},
      {"Softsign", named("softsign")},
      {"SwiGLU", gated(import_swish)},
      {"Swish", formula(import_swish)},
      {"Tanh", named("tanh")},
      {"ThresholdedRelu", formula(with_parameters)},
  };
}

}  // namespace weft::onnx
