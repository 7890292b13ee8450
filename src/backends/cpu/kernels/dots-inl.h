// A tile of dot products, for when B has too few columns to fill a vector, or is used too little to be worth packing.
#pragma once

#include <array>
#include <utility>

#include "backends/cpu/kernels/accumulators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <int rows, int columns>
HWY_FLATTEN void dot_tile(const Tile& tile) {
  Accumulators<rows, columns> sums;
  sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
  for (int64_t tap = 0; tap < tile.taps; ++tap) {
    const float* const* a = tile.a + tap * tile.tap_stride;
    const float* b = tile.b + tap * tile.depth;
    for_each_chunk(tile.depth, [&](auto chunk) HWY_ATTR {
      sums.for_each([&](Floats& sum, int row, int column) HWY_ATTR {
        sum = hn::MulAdd(chunk.read(a[row]), chunk.read(b + column * tile.b_stride), sum);
      });
    });
  }

  constexpr int vectors = (columns + lanes - 1) / lanes;
  float totals[rows][vectors * lanes]{};
  sums.for_each([&](Floats& sum, int row, int column) HWY_ATTR { totals[row][column] = sum_of_lanes(sum); });
  Accumulators<rows, vectors> results;
  results.last_lanes = columns - (vectors - 1) * lanes;
  results.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = load(totals[row] + v * lanes); });
  results.finish(*tile.finish, 0, 0);
  results.write(tile.c, tile.c_stride);
}

inline TileKernel find_dots(int rows, int columns) {
  constexpr int most = Kernels::dot_rows;
  static constexpr auto table = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array<TileKernel, sizeof...(index)>{dot_tile<index % most + 1, index / most + 1>...};
  }(std::make_integer_sequence<int, most * Kernels::dot_columns>());
  return table[(columns - 1) * most + rows - 1];
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
