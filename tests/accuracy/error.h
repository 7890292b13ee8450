// The error of a rounded result, in units in the last place (ULP) of the exact one.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/data_type.h"

namespace weft::accuracy {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// Correct rounding scores 0.5 at most. The unit is that of `scale` where the exact result is smaller, for formulas
// whose terms cancel. Infinity counts as the value after the largest, and NaN matches only NaN.
inline double ulp_error(DataType type, double actual, double exact, double scale = 0) {
  if (std::isnan(actual) || std::isnan(exact)) return std::isnan(actual) && std::isnan(exact) ? 0 : infinity;
  const int max_exponent = type == float16 ? 15 : 127;
  const double limit = type == float16 ? 0x1p16 : 0x1p128;
  exact = std::clamp(exact, -limit, limit);
  const int exponent = std::clamp(std::ilogb(std::max(std::abs(exact), scale)), 1 - max_exponent, max_exponent);
  return std::ldexp(std::abs(std::clamp(actual, -limit, limit) - exact), (type == float16 ? 10 : 23) - exponent);
}

// The worst of many errors, and where it was.
struct Worst {
  void note(double candidate, double where) {
    if (candidate > error) *this = {candidate, where};
  }

  double error = 0;
  double at = 0;
};

}  // namespace weft::accuracy
