// From a block of int32 sums, or of bytes, to bytes. steps/requantization.h finds these in a formula.
#pragma once

#include <array>
#include <optional>

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

// ScalarOp::scale or scale_twice. With a shift of 0, it does nothing.
struct FixedScale {
  int32_t multiplier = 0;
  int32_t shift = 0;
  bool rounds_twice = false;
};

// scale(x << places), as the terms of a sum of bytes are brought to one scale.
struct FixedTerm {
  int32_t places = 0;
  FixedScale scale{};
};

struct FixedPointNumbers {
  FixedScale scale{};  // Where the block has no plane for a part.
  FixedTerm source{};
  FixedTerm other{};
  int32_t other_offset = 0;
  bool subtracts = false;
};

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
  std::optional<FixedPointNumbers> fixed{};  // In place of the four factors and terms.
};

//   x = float32((source ^ source_flip) + offset + offsets) * (scale * factor) + (bias * bias_factor + term)
//   x = x + float32(other ^ other_flip) * other_factor
//   byte = round(clamp(x, low, high)) + zero                  A NaN gives any byte.
//   result = table ? table[byte] : byte ^ result_flip
//
// In fixed point, x is an int32, and exact:
//
//   x = term((source ^ source_flip) + offset + offsets) + term((other ^ other_flip) + other_offset)
//   x = scale(x, multipliers, shifts)
//
// Each plane starts at the block's corner, and one without data is left out. Their column strides are 1, or may be 0
// for what is given by column. Only the source, the other, the result and `row_offsets` differ from row to row.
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
  Plane<const int32_t*> multipliers{};
  Plane<const int32_t*> shifts{};
  Plane<const uint8_t*> other{};
  const uint8_t* table = nullptr;
  Plane<uint8_t*> result{};
  int64_t rows = 0;
  int64_t columns = 0;
};

}  // namespace weft::cpu
