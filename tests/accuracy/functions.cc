#include "accuracy/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/format.h"

namespace weft::accuracy {
namespace {

// The exponent is halves / 2.
template <int halves>
Function power(double bound) {
  return {
      format("pow(x, {})", halves / 2.0), [](double x) { return std::pow(x, halves / 2.0); }, bound,
      [](GraphBuilder& builder, Operand x) { return builder.pow(x, builder.constant(x.data_type(), halves / 2.0)); }};
}

Operand power_of_ten(GraphBuilder& builder, Operand x) { return builder.pow(builder.constant(x.data_type(), 10), x); }
Operand third(GraphBuilder& builder, Operand x) { return builder.div(x, builder.constant(x.data_type(), 3)); }
Operand ramp(GraphBuilder& builder, Operand x) { return builder.hard_sigmoid(x, {.alpha = 0.1875}); }

double gelu(double x) { return std::isinf(x) ? std::max(x, 0.0) : x * std::erfc(-x / std::numbers::sqrt2) / 2; }

}  // namespace

const std::vector<Function>& functions() {
  static const std::vector<Function> all{
      {"ceil", std::ceil, 0},
      {"floor", std::floor, 0},
      {"roundEven", std::nearbyint, 0},
      {"sqrt", std::sqrt, 0.5},
      {"reciprocal", [](double x) { return 1 / x; }, 0.5},
      {"div(x, 3)", [](double x) { return x / 3; }, 0.5, third},
      {"exp", std::exp, 1},
      {"log", std::log, 1},
      {"sin", std::sin, 1.5},
      {"cos", std::cos, 1.5},
      {"tan", std::tan, 3},
      {"tanh", std::tanh, 2.5},
      {"erf", std::erf, 1.5},
      {"gelu", gelu, 7},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 2.5},
      {"softplus", [](double x) { return x > 100 ? x : std::log1p(std::exp(x)); }, 2},
      {"softsign", [](double x) { return std::isinf(x) ? std::copysign(1, x) : x / (1 + std::abs(x)); }, 1.5},
      {"elu", [](double x) { return x < 0 ? std::expm1(x) : x; }, 1.5},
      {"hardSwish", [](double x) { return x < -3 ? 0 : x * std::min(x + 3, 6.0) / 6; }, 2.5},
      {"hardSigmoid", [](double x) { return std::clamp(0.1875 * x + 0.5, 0.0, 1.0); }, 1, ramp, 0.5},
      power<1>(1),
      power<4>(0.5),
      power<6>(1.5),
      power<-5>(1),
      {"pow(10, x)", [](double x) { return std::pow(10, x); }, 1, power_of_ten},
  };
  return all;
}

}  // namespace weft::accuracy
