// From a block of int32 sums, or of bytes, to bytes. steps/requantization.h finds these in a formula.
#pragma once

#include <array>

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

// What is the same for every element of a Requantization.
struct RequantizationNumbers {
  int32_t offset = 0;
  float factor = 1;
  float bias_factor = 1;
  float term = 0;
  float other_factor = 0;
  float low = 0;  // With `zero`, these are whole numbers from 0 to 255.
  float high = 0;
  int32_t zero = 0;
  // Each turns an int8 into a uint8 or back, if it is 128.
  uint8_t source_flip = 0;
  uint8_t other_flip = 0;
  uint8_t result_flip = 0;
};

//   x = float32((source ^ source_flip) + offset + offsets) * (scale * factor) + (bias * bias_factor + term)
//   x = x + float32(other ^ other_flip) * other_factor
//   byte = round(clamp(x, low, high)) + zero                  A NaN gives any byte.
//   result = table ? table[byte] : byte ^ result_flip
//
// Each plane starts at the block's corner, and one without data is left out. Their column strides are 1, or may be 0
// for offsets, scales and biases. Only the source, the other, the result and `row_offsets` differ from row to row.
struct Requantization {
  struct Offset {
    Plane<const int32_t*> values{};
    bool subtracts = false;
  };

  RequantizationNumbers numbers{};
  Plane<const void*> source{};  // It may be the result.
  bool reads_bytes = false;
  std::array<Offset, 2> column_offsets{};
  Plane<const int32_t*> row_offsets{};  // Subtracted.
  Plane<const float*> scale{};
  Plane<const float*> bias{};
  Plane<const uint8_t*> other{};
  const uint8_t* table = nullptr;
  Plane<uint8_t*> result{};
  int64_t rows = 0;
  int64_t columns = 0;
};

}  // namespace weft::cpu
