#include "ops/activation.h"

#include <cmath>

#include "eval/evaluate.h"
#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

// `loosest` is the end of the range that does not bind.
Scalar bound(const std::optional<Scalar>& number, Scalar loosest) {
  return number && !std::isnan(number->real()) ? nearest(*number, loosest.type()) : loosest;
}

Value is_negative(Value x) { return map(ScalarOp::less, {x, 0.0}); }

}  // namespace

void Clamp::check_webnn(Operands operands) const {
  const Scalar low = bound(min_value, Scalar::lowest(operands[0].type()));
  const Scalar high = bound(max_value, Scalar::highest(operands[0].type()));
  check(eval::compute(ScalarOp::less_equal, boolean, low, high).integer() != 0,
        "minValue is {}, which is above maxValue, {}", low, high);
}

Value Clamp::lower(Value input) const {
  const Scalar lowest = Scalar::lowest(input.type());
  const Scalar highest = Scalar::highest(input.type());
  if (const Scalar low = bound(min_value, lowest); low != lowest) input = max(input, low);
  if (const Scalar high = bound(max_value, highest); high != highest) input = min(input, high);
  return input;
}

Value LeakyRelu::lower(Value input) const { return select(is_negative(input), input * alpha, input); }
Value Elu::lower(Value input) const { return select(is_negative(input), map(ScalarOp::expm1, input) * alpha, input); }
Value HardSigmoid::lower(Value input) const { return min(max(input * alpha + beta, 0.0), 1.0); }
Value Linear::lower(Value input) const { return input * alpha + beta; }

constinit const Definition Clamp::definition = define<Clamp>();
constinit const Definition LeakyRelu::definition = define<LeakyRelu>();
constinit const Definition Elu::definition = define<Elu>();
constinit const Definition HardSigmoid::definition = define<HardSigmoid>();
constinit const Definition Linear::definition = define<Linear>();

Family activation_family() {
  return {&Clamp::definition, &LeakyRelu::definition, &Elu::definition, &HardSigmoid::definition, &Linear::definition};
}

}  // namespace weft::ops
