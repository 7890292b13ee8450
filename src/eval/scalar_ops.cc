// What each scalar operation means. Floats are computed in double and rounded once.
#include <cmath>
#include <compare>
#include <numbers>

#include "base/error.h"
#include "eval/evaluate.h"

namespace weft::eval {
namespace {

using ir::ScalarOp;

std::partial_ordering compare(Scalar a, Scalar b) {
  if (is_float(a.type())) return a.real() <=> b.real();
  if (a.type() == uint64) return static_cast<uint64_t>(a.integer()) <=> static_cast<uint64_t>(b.integer());
  return a.integer() <=> b.integer();
}

double compute_real(ScalarOp op, double a, double b) {
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return std::abs(a);
    case ScalarOp::sign: return a > 0 ? 1 : (a < 0 ? -1 : 0);
    case ScalarOp::ceil: return std::ceil(a);
    case ScalarOp::floor: return std::floor(a);
    case ScalarOp::round_even: return std::nearbyint(a);
    case ScalarOp::sqrt: return std::sqrt(a);
    case ScalarOp::exp: return std::exp(a);
    case ScalarOp::expm1: return std::expm1(a);
    case ScalarOp::log: return std::log(a);
    case ScalarOp::log1p: return std::log1p(a);
    case ScalarOp::sin: return std::sin(a);
    case ScalarOp::cos: return std::cos(a);
    case ScalarOp::tan: return std::tan(a);
    case ScalarOp::tanh: return std::tanh(a);
    case ScalarOp::erf: return std::erf(a);
    case ScalarOp::sigmoid: return 1 / (1 + std::exp(-a));
    case ScalarOp::gelu: return a < -40 ? -0.0 : a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::rem: return std::fmod(a, b);
    case ScalarOp::pow: return std::pow(a, b);
    default: fail(ErrorKind::internal, "internal error: {} of floats", info(op).name);
  }
  // clang-format on
}

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 != 0 ? base : 1;
  return result;
}

// On two's complement bit patterns, where nothing overflows.
uint64_t compute_integer(ScalarOp op, DataType type, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool is_signed = is_signed_integer(type);
  const bool a_negative = is_signed && a < 0;
  const bool b_negative = is_signed && b < 0;
  const uint64_t a_magnitude = a_negative ? -x : x;
  const uint64_t b_magnitude = b_negative ? -y : y;
  const auto negated_if = [](bool negative, uint64_t value) { return negative ? -value : value; };
  const bool shifts_out = y >= static_cast<uint64_t>(bit_width(type));
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return -x;
    case ScalarOp::abs: return a_magnitude;
    case ScalarOp::sign: return negated_if(a_negative, x != 0 ? 1 : 0);
    case ScalarOp::bit_not: return type == boolean ? x ^ 1 : ~x;
    case ScalarOp::add: return x + y;
    case ScalarOp::sub: return x - y;
    case ScalarOp::mul: return x * y;
    case ScalarOp::div: return y == 0 ? 0 : negated_if(a_negative != b_negative, a_magnitude / b_magnitude);
    case ScalarOp::rem: return y == 0 ? 0 : negated_if(a_negative, a_magnitude % b_magnitude);
    case ScalarOp::pow: return b_negative && a_magnitude != 1 ? 0 : power(x, b_magnitude);
    case ScalarOp::bit_and: return x & y;
    case ScalarOp::bit_or: return x | y;
    case ScalarOp::bit_xor: return x ^ y;
    case ScalarOp::shift_left: return shifts_out ? 0 : x << y;
    case ScalarOp::shift_right: return shifts_out ? negated_if(true, a_negative ? 1 : 0) : (is_signed ? a >> y : x >> y);
    default: fail(ErrorKind::internal, "internal error: {} of integers", info(op).name);
  }
  // clang-format on
}

Scalar scaled(Scalar x, Scalar multiplier, Scalar shift, bool rounds_twice) {
  const int64_t places = std::clamp<int64_t>(shift.integer(), 1, 62);
  const int64_t product = x.integer() * multiplier.integer();
  const int64_t nudge = rounds_twice && places > 31 ? 1 << 30 : 0;
  const int64_t rounded = (product + (int64_t{1} << (places - 1)) + (product < 0 ? -nudge : nudge)) >> places;
  return Scalar::from_integer(int32, std::clamp<int64_t>(rounded, INT32_MIN, INT32_MAX));
}

}  // namespace

Scalar compute(ScalarOp op, DataType type, Scalar a, Scalar b, Scalar c) {
  const auto truth = [](bool fact) { return Scalar::from_integer(boolean, fact ? 1 : 0); };
  // clang-format off
  switch (op) {
    case ScalarOp::cast: return a.cast(type);
    case ScalarOp::select: return a.integer() != 0 ? b : c;
    case ScalarOp::scale: return scaled(a, b, c, false);
    case ScalarOp::scale_twice: return scaled(a, b, c, true);
    case ScalarOp::equal: return truth(std::is_eq(compare(a, b)));
    case ScalarOp::not_equal: return truth(std::is_neq(compare(a, b)));
    case ScalarOp::less: return truth(std::is_lt(compare(a, b)));
    case ScalarOp::less_equal: return truth(std::is_lteq(compare(a, b)));
    case ScalarOp::min: return std::isnan(a.real()) || std::is_lt(compare(a, b)) ? a : b;
    case ScalarOp::max: return std::isnan(a.real()) || std::is_gt(compare(a, b)) ? a : b;
    default: break;
  }
  // clang-format on
  if (is_float(type)) return Scalar::from_real(type, compute_real(op, a.real(), b.real()));
  return Scalar::from_integer(type, static_cast<int64_t>(compute_integer(op, type, a.integer(), b.integer())));
}

}  // namespace weft::eval
