// The matrix product's innermost tile. Each sum is one chain of multiply-adds in the order of B's rows, so its bits do
// not depend on how the product was cut into tiles, blocks or threads.
#pragma once

#include <array>
#include <utility>

#include "backends/cpu/kernels/accumulators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int panel_vectors = registers / 8;

// One row is bound by reading B, which it asks for this many bytes ahead. The processor's own prefetcher stops at
// pages. With several panels and narrow vectors, asking costs more than that does.
inline constexpr int stream_lead = 3072;

// The sums, a row of B and one element of A must all fit in registers.
constexpr int tile_rows(int vectors) { return std::min((registers - vectors - 1) / vectors, Kernels::max_tile_rows); }

template <int rows, int vectors_of_panel, int panels = 1>
HWY_FLATTEN void multiply_tile(const Tile& tile) {
  constexpr int vectors = vectors_of_panel * panels;
  Accumulators<rows, vectors> sums;
  sums.last_lanes = tile.columns - (vectors - 1) * lanes;
  if (tile.resumes) {
    sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = sums.read(tile.c + row * tile.c_stride, v); });
  } else {
    sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(0); });
  }

  const float* b = tile.b;
  const std::byte* prefetch = tile.prefetch;
  for (int64_t tap = 0; tap < tile.taps; ++tap) {
    const float* a[rows];
    WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = tile.a[tap * tile.tap_stride + row];
#pragma GCC unroll 2
    for (int64_t k = tile.a_offset; k < tile.a_offset + tile.depth; ++k) {
      const auto b_at = [&](int v) {
        return b + v / vectors_of_panel * tile.panel_stride + v % vectors_of_panel * lanes;
      };
      Floats b_row[vectors];
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = load(b_at(v));
      sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = hn::MulAdd(splat(a[row][k]), b_row[v], sum); });
      if constexpr (rows == 1) {
        if constexpr (panels == 1 || lanes == 16) {
          WEFT_UNROLL for (int v = 0; v < vectors; v += 16 / lanes) __builtin_prefetch(b_at(v) + stream_lead / 4);
        }
      } else {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += tile.prefetch_step;
      }
      b += tile.b_stride;
    }
  }

  if (tile.finish != nullptr) sums.finish(*tile.finish, 0, 0);
  sums.write(tile.c, tile.c_stride);
}

inline TileKernel find_tile(int rows, int vectors) {
  constexpr int most = Kernels::max_tile_rows;
  static constexpr auto table = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array<TileKernel, sizeof...(index)>{
        multiply_tile<std::min(index % most + 1, tile_rows(index / most + 1)), index / most + 1>...};
  }(std::make_integer_sequence<int, most * panel_vectors>());
  return table[(vectors - 1) * most + rows - 1];
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
