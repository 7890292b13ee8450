// The scalar operations on C++'s own types, written so that a compiler can vectorise loops over them.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

// Calls `visit` with a value of the C++ type for `type`. Gives a null or empty result if there is none.
template <class Visit>
auto with_native_type(DataType type, const Visit& visit) -> decltype(visit(float{})) {
  // clang-format off
  switch (type) {
    case float32: return visit(float{});
    case float64: return visit(double{});
    case int8: return visit(int8_t{});
    case uint8: return visit(uint8_t{});
    case int16: return visit(int16_t{});
    case uint16: return visit(uint16_t{});
    case int32: return visit(int32_t{});
    case uint32: return visit(uint32_t{});
    case int64: return visit(int64_t{});
    case uint64: return visit(uint64_t{});
    default: return {};
  }
  // clang-format on
}

// Calls `visit` with the integral_constant for `op`, which must be one of `ops`.
template <ScalarOp... ops, class Visit>
auto with_op(ScalarOp op, const Visit& visit) {
  std::common_type_t<decltype(visit(std::integral_constant<ScalarOp, ops>{}))...> result{};
  ((op == ops ? void(result = visit(std::integral_constant<ScalarOp, ops>{})) : void()), ...);
  return result;
}

template <class Visit>
auto with_combiner(ScalarOp op, const Visit& visit) {
  return with_op<ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max>(op, visit);
}

template <ScalarOp op, class T>
[[gnu::always_inline]] inline T compute_real(T a, T b) {
  using enum ScalarOp;
  // clang-format off
  if constexpr (op == neg) return -a;
  if constexpr (op == abs) return std::abs(a);
  if constexpr (op == ceil) return std::ceil(a);
  if constexpr (op == floor) return std::floor(a);
  if constexpr (op == round_even) return std::nearbyint(a);
  if constexpr (op == sqrt) return std::sqrt(a);
  if constexpr (op == exp) return std::exp(a);
  if constexpr (op == expm1) return std::expm1(a);
  if constexpr (op == log) return std::log(a);
  if constexpr (op == log1p) return std::log1p(a);
  if constexpr (op == sin) return std::sin(a);
  if constexpr (op == cos) return std::cos(a);
  if constexpr (op == tan) return std::tan(a);
  if constexpr (op == tanh) return std::tanh(a);
  if constexpr (op == erf) return std::erf(a);
  if constexpr (op == sigmoid) return 1 / (1 + std::exp(-a));
  if constexpr (op == gelu) return a < -40 ? 0 : a / 2 * std::erfc(-a / std::numbers::sqrt2_v<T>);
  if constexpr (op == add) return a + b;
  if constexpr (op == sub) return a - b;
  if constexpr (op == mul) return a * b;
  if constexpr (op == div) return a / b;
  if constexpr (op == rem) return std::fmod(a, b);
  if constexpr (op == pow) return std::pow(a, b);
  // clang-format on
}

// In unsigned arithmetic, which wraps.
template <ScalarOp op, class T>
[[gnu::always_inline]] inline T compute_integer(T a, T b) {
  using enum ScalarOp;
  using Bits = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
  constexpr Bits width = 8 * sizeof(T);
  const auto is_negative = [](T value) { return std::is_signed_v<T> && static_cast<int64_t>(value) < 0; };
  const auto x = static_cast<Bits>(a);
  const auto y = static_cast<Bits>(b);
  [[maybe_unused]] const bool by_minus_one = is_negative(b) && y == ~Bits{0};  // Which may overflow, and trap.
  if constexpr ((op == div || op == rem) && (sizeof(T) < 4 || std::is_same_v<T, int32_t>)) {
    // No processor divides vectors of integers. A real with that many digits truncates to the same quotient.
    using Real = std::conditional_t<sizeof(T) < 4, float, double>;
    const int32_t divisor = b == 0 || by_minus_one ? 1 : b;
    const auto quotient = static_cast<int32_t>(static_cast<Real>(a) / static_cast<Real>(divisor));
    if (op == rem) return static_cast<T>(a - quotient * divisor);
    return static_cast<T>(b == 0 ? 0 : (by_minus_one ? -x : static_cast<Bits>(quotient)));
  }
  // clang-format off
  if constexpr (op == neg) return -x;
  if constexpr (op == abs) return is_negative(a) ? -x : x;
  if constexpr (op == bit_not) return ~x;
  if constexpr (op == add) return x + y;
  if constexpr (op == sub) return x - y;
  if constexpr (op == mul) return x * y;
  if constexpr (op == div) return b == 0 ? 0 : (by_minus_one ? static_cast<T>(-x) : a / b);
  if constexpr (op == rem) return b == 0 || by_minus_one ? 0 : a % b;
  if constexpr (op == bit_and) return x & y;
  if constexpr (op == bit_or) return x | y;
  if constexpr (op == bit_xor) return x ^ y;
  if constexpr (op == shift_left) return y < width ? x << y : 0;
  if constexpr (op == shift_right) return y < width ? a >> y : (is_negative(a) ? static_cast<T>(-1) : 0);
  // clang-format on
  if constexpr (op == pow) {
    if (is_negative(b) && x != 1 && x != ~Bits{0}) return 0;
    Bits result = 1;
    for (Bits base = x, exponent = y; exponent != 0; exponent /= 2, base *= base)
      result *= exponent % 2 != 0 ? base : 1;
    return result;
  }
}

// An operation of one argument ignores `b`. A comparison gives a byte.
template <ScalarOp op, class T>
[[gnu::always_inline]] inline auto compute(T a, T b) {
  using enum ScalarOp;
  if constexpr (is_comparison(op)) {
    return static_cast<uint8_t>(op == equal ? a == b : (op == not_equal ? a != b : (op == less ? a < b : a <= b)));
  } else if constexpr (op == min || op == max) {
    return (op == min ? a < b : a > b) || std::isnan(a) ? a : b;
  } else if constexpr (op == sign) {
    return static_cast<T>(a > T{0} ? 1 : (a < T{} ? -1 : 0));
  } else if constexpr (std::is_floating_point_v<T>) {
    return compute_real<op>(a, b);
  } else {
    return compute_integer<op>(a, b);
  }
}

template <class To, class From>
[[gnu::always_inline]] inline To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr auto low = static_cast<From>(std::numeric_limits<To>::min());
    constexpr auto high = static_cast<From>(std::numeric_limits<To>::max());  // May have been rounded up.
    const From inside = value >= low && value < high ? value : (value < low ? low : 0);
    return value >= high ? std::numeric_limits<To>::max() : static_cast<To>(inside);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace weft::cpu
