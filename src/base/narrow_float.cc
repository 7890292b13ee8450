#include "base/narrow_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft {
namespace {

// The bit patterns, without their sign, of a format.
struct Format {
  int width;
  int fraction_bits;
  int overflow;  // Follows the largest finite number.
  int nan;
};

uint16_t round_to(double value, Format format) {
  const int bias = (1 << (format.width - 2 - format.fraction_bits)) - 1;
  const int sign = std::signbit(value) ? 1 << (format.width - 1) : 0;
  if (std::isnan(value)) return sign | format.nan;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias + 1) return sign | format.overflow;
  // The leading one, and any carry from rounding, add to the exponent field.
  const double significand = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  return sign |
         std::min(((exponent + bias - 1) << format.fraction_bits) + static_cast<int>(significand), format.overflow);
}

}  // namespace

uint16_t to_float16(double value) { return round_to(value, {16, 10, 0x7c00, 0x7e00}); }
uint16_t to_bfloat16(double value) { return round_to(value, {16, 7, 0x7f80, 0x7fc0}); }
uint8_t to_float8_e4m3fn(double value) { return round_to(value, {8, 3, 0x7f, 0x7f}); }
uint8_t to_float8_e5m2(double value) { return round_to(value, {8, 2, 0x7c, 0x7e}); }

// Its fields, put where float16 has them, give a number 256 times too small.
float from_float8_e4m3fn(uint8_t bits) {
  const int magnitude = (bits & 0x7f) == 0x7f ? 0x7e00 : (bits & 0x7f) << 7;
  return from_float16(((bits & 0x80) << 8) | magnitude) * 256;
}

float from_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  if (exponent < 0x1f) {
    const int significand = exponent == 0 ? fraction : fraction + 0x400;
    magnitude = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 25);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace weft
