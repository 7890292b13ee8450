// How a tensor's elements are spread, and the int8 scale that suits them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/quantization.h"

namespace weft::quantize {

// A bin is the floats that share their high bits, so no range need be known beforehand and one pass is enough.
class Histogram {
 public:
  void add(std::span<const float> numbers);

  bool is_finite() const;
  // For all that it has seen, and 0.
  Quantization whole_range() const;
  // For the part of that which gives the least squared error: clipping a few elements makes finer steps for the rest.
  Quantization best_range() const;

 private:
  static constexpr int low_bits = 17;  // The sign, the exponent and 6 bits are left, so a bin is under 2% wide.

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(size_t{1} << (32 - low_bits));
  float least_ = 0;
  float most_ = 0;
};

}  // namespace weft::quantize
