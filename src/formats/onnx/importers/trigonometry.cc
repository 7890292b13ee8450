// The inverse and hyperbolic functions, spelt in the IR's scalar operations so that they fuse and any backend runs
// them.
#include <cmath>
#include <numbers>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "passes/maps.h"

namespace weft::onnx {
namespace {

using std::numbers::pi;

Value abs(Value x) { return map(ScalarOp::abs, x); }
Value log1p(Value x) { return map(ScalarOp::log1p, x); }
Value with_sign_of(Value x, Value magnitude) { return select(is_less(x, 0.0), -magnitude, magnitude); }

// The angle of a right triangle from its legs. The first guess is within 0.005, and each step cubes the error.
Value angle(Value opposite, MapOperand adjacent) {
  const Value slope = min(opposite, adjacent) / max(opposite, adjacent);
  Value guess = slope / (slope * slope * 0.28 + 1.0);
  for (int step = 0; step < (slope.type() == float64 ? 2 : 1); ++step) {
    const Value tangent = map(ScalarOp::tan, guess);
    guess = guess + (slope - tangent) / (slope * tangent + 1.0);
  }
  return select(is_less(adjacent, opposite), pi / 2 - guess, guess);
}

Value other_leg(Value x) { return sqrt((1.0 - x) * (1.0 + x)); }

// It stays one node until it is lowered, so that with_intended_phase can find it.
struct Arctangent {
  static const ir::Definition definition;
};

constinit const ir::Definition Arctangent::definition{
    "atan", [](const void*, ir::Operands x) { return std::vector{x[0].tensor_type()}; },
    [](const void*, ir::Operands x) { return std::vector{with_sign_of(x[0], angle(abs(x[0]), 1.0))}; },
    [](const void*) { return std::string(); }};

Value atan(Value x) { return ir::apply(Arctangent{}, {x}); }

Value atan2(Value y, Value x) {
  const Value acute = angle(abs(y), abs(x));
  return select(both(is_equal(y, 0.0), is_equal(x, 0.0)), 0.0,
                with_sign_of(y, select(is_less(x, 0.0), pi - acute, acute)));
}

Value asin(Value x) { return with_sign_of(x, angle(abs(x), other_leg(x))); }

Value acos(Value x) {
  const Value acute = angle(other_leg(x), abs(x));
  return select(is_less(x, 0.0), pi - acute, acute);
}

// e^|x| / 2, which overflows only where the result does.
Value half_exponential(Value x) {
  const Value root = map(ScalarOp::exp, abs(x) * 0.5);
  return root * 0.5 * root;
}

Value cosh(Value x) {
  const Value half = half_exponential(x);
  return half + 0.25 / half;
}

Value sinh(Value x) { return map(ScalarOp::tanh, x) * cosh(x); }

// Far from zero both inverses are ln 2x, where their formulas would overflow.
Value or_logarithm(Value x, Value near) {
  return select(is_less(0x1p28, x), map(ScalarOp::log, x) + std::numbers::ln2, near);
}

Value asinh(Value x) {
  const Value a = abs(x);
  return with_sign_of(x, or_logarithm(a, log1p(a + a * a / (sqrt(a * a + 1.0) + 1.0))));
}

Value acosh(Value x) { return or_logarithm(x, log1p(x - 1.0 + sqrt(x - 1.0) * sqrt(x + 1.0))); }
Value atanh(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

Importer function(Value (*compute)(Value)) {
  return [=](Call& call) { return cast(compute(widened(call.input(0, float_types))), call.input(0).type()); };
}

// Whether `value` is the operator `name` of `first` and a number, which float16 may have rounded.
bool applies(Value value, std::string_view name, Value first, double number) {
  value = before_casts(value);
  if (value.node().name() != name || before_casts(value.operand(0)) != before_casts(first)) return false;
  const std::optional<Scalar> second = passes::uniform_value(before_casts(value.operand(1)));
  return second && std::abs(second->real() - number) <= number * 0x1p-11;
}

}  // namespace

Value with_intended_phase(Value choice) {
  const Value turned = before_casts(choice.operand(1));
  const Value arctangent = before_casts(choice.operand(2));
  if (arctangent.as<Arctangent>() == nullptr || turned.node().name() != "where") return choice;
  const Value slope = before_casts(arctangent.operand(0));
  if (slope.node().name() != "div") return choice;
  const Value y = slope.operand(0);
  const Value x = slope.operand(1);
  const bool is_atan2 = applies(choice.operand(0), "lesser", x, 0) && applies(turned.operand(0), "greater", y, 0) &&
                        applies(turned.operand(1), "add", arctangent, pi) &&
                        applies(turned.operand(2), "sub", arctangent, pi);
  const Value spectrum = is_atan2 ? spectrum_behind(y) : Value();
  if (!spectrum || spectrum != spectrum_behind(x)) return choice;
  return broadcast(cast(atan2(widened(y), widened(x)), choice.type()), choice.shape());
}

Family trigonometry_importers() {
  return {
      {"Acos", function(acos)}, {"Acosh", function(acosh)}, {"Asin", function(asin)}, {"Asinh", function(asinh)},
      {"Atan", function(atan)}, {"Atanh", function(atanh)}, {"Cosh", function(cosh)}, {"Sinh", function(sinh)},
  };
}

}  // namespace weft::onnx
