// Winograd's method for 3x3 filters of bytes, in patches of 4x4 outputs. It is exact.
//
// The points are 0, 1, -1, 2, -1/2 and infinity. With every row of the three transforms scaled to integers, a
// transformed pixel is at most 98 * 255 and a transformed weight 225 * 128, so both fit int16, and the outputs come out
// 30 * 30 times too large. Sums wrap modulo 2^32, in which 225 has an inverse. That leaves four times each output, so
// nothing is lost while those are below 2^29. The usual points, with -2, would leave 64 times.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

struct GemmBlock;

struct IntegerWinograd {
  static constexpr WinogradShape shape{{4, 3}, {4, 3}};
  static constexpr int64_t most_channels = (1 << 29) / (255 * 128 * shape.taps());
  // For each point, what each tap of one axis adds to its weight.
  static constexpr int filter[6][3]{{15, 0, 0}, {5, 5, 5}, {5, -5, 5}, {1, 2, 4}, {4, -2, 1}, {0, 0, 15}};

  // Smaller layers would not repay the transforms, or the larger weights.
  int64_t least_channels;
  int64_t least_columns;
  int64_t fewest_patches;

  int mr;  // Of `multiply`.
  // From a pixel for each point to `channels` elements for each.
  void (*input)(const uint8_t* const* pixels, int64_t channels, int16_t* points, int64_t point_stride);
  // A gemm of int16. `packed_a` has dense rows of `k`, which is a multiple of 4. B is as a panel with a KR of 2, but
  // the pairs of K's two halves take turns: rows 0 and 1, rows k/2 and k/2 + 1, rows 2 and 3, and so on.
  void (*multiply)(const GemmBlock&);
  // From the products at each point to the sums of a patch, in whole vectors of `columns`.
  void (*output)(const int32_t* points, int64_t point_stride, int64_t columns, Plane<int32_t*> sums);
};

}  // namespace weft::cpu
