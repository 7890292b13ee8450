// How integers stand for real numbers.
#pragma once

#include <cstdint>
#include <vector>

namespace weft {

// real = (integer - zero_point) * scale. There is one pair for the whole tensor, or one for each position along `axis`.
struct Quantization {
  std::vector<float> scales{};
  std::vector<int64_t> zero_points{};  // As many.
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

}  // namespace weft
