// Interval arithmetic: bounds on what an expression gives over a block of elements, from bounds on its operands there.
//
//   keys in [128, 255], queries in [0, 47]  ->  keys <= queries in [0, 0]  ->  select(that, 0, -inf) in [-inf, -inf]
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "backends/cpu/kernels/kernels.h"
#include "ir/expression.h"

namespace weft::cpu {

// Both ends are included. By default nothing is known, and an element may even be NaN.
struct Interval {
  double low = std::numeric_limits<double>::quiet_NaN();
  double high = std::numeric_limits<double>::quiet_NaN();

  bool is_known() const { return low <= high; }
  bool is_point() const { return low == high; }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  bool has_zero() const { return !(low > 0 || high < 0); }
  double magnitude() const { return std::max(-low, high); }
};

// `values` has room for an interval for each instruction.
Interval bounds_of(const ir::Expression& expression, std::span<const Interval> operands, Interval* values);

// The least and the greatest of some elements in memory.
Interval bounds_of(const Kernels& kernels, DataType type, Plane<const std::byte*> elements, int64_t rows,
                   int64_t columns);

}  // namespace weft::cpu
