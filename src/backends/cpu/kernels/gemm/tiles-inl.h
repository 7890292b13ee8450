// Covering a GemmBlock with register tiles, whose sizes must be known to the compiler.
#pragma once

#include <array>
#include <utility>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/kernels/vector-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int panel_vectors = registers / 8;
inline constexpr int panel_width = panel_vectors * lanes;

inline constexpr int max_tile_rows = 8;

// The sums, a row of B and one element of A must all fit in registers.
constexpr int tile_rows(int vectors, int most = max_tile_rows) {
  return std::clamp((registers - vectors - 1) / vectors, 1, most);
}

// Asks for a little more of the next weights at each step along K, in one place or in several.
struct Prefetcher {
  const std::byte* next;
  int64_t bytes_per_step;
  int64_t stream_bytes = 0;

  template <int streams = 1>
  HWY_INLINE void step() {
    WEFT_UNROLL for (int stream = 0; stream < streams; ++stream) __builtin_prefetch(next + stream * stream_bytes, 0, 2);
    next += bytes_per_step;
  }
};

// Whether a tile may skip that tap.
HWY_INLINE bool is_padding(const GemmBlock& block, int64_t tap, int64_t first_row, int rows) {
  const void* const* entries = block.a + tap * block.tap_stride + first_row;
  if (HWY_LIKELY(entries[0] != block.padding)) return false;
  while (--rows > 0 && entries[rows] == block.padding) {
  }
  return rows == 0;
}

// A loop around the tile, so that a short K does not pay for a call each time.
template <class Tile, int rows>
HWY_FLATTEN void multiply_tiles(const Tile& tile, int64_t first_row, int64_t count, Prefetcher prefetcher) {
  const int64_t bytes_per_tile = tile.steps() * prefetcher.bytes_per_step;
  for (; count > 0; --count, first_row += rows, prefetcher.next += bytes_per_tile)
    tile.template multiply<rows>(first_row, prefetcher);
}

// `Tile` has `mr`, `steps()` along K, and `multiply<rows>(first_row, prefetcher)`.
// Rows are spread evenly, so that no tile has too few to hide its latency: with an mr of 6, 13 rows are 5 + 4 + 4.
template <class Tile>
HWY_INLINE void multiply_rows(const Tile& tile, int64_t top, int64_t end, Prefetcher prefetcher) {
  static constexpr auto by_height = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array{multiply_tiles<Tile, index + 1>...};
  }(std::make_integer_sequence<int, Tile::mr>());
  if (Tile::mr == 1 || end - top == 1) return by_height[0](tile, top, end - top, prefetcher);

  const int64_t count = divide_up(end - top, Tile::mr);
  const int64_t height = static_cast<uint32_t>(end - top) / static_cast<uint32_t>(count);
  const int64_t taller = end - top - height * count;
  if (taller > 0) by_height[height](tile, top, taller, prefetcher);
  prefetcher.next += taller * tile.steps() * prefetcher.bytes_per_step;
  by_height[height - 1](tile, top + taller * (height + 1), count - taller, prefetcher);
}

// For a `Tile` that is made from the block. It may have a number of `prefetch_streams`.
template <class Tile>
void for_each_tile(const GemmBlock& block) {
  const Tile tile{block};
  Prefetcher prefetcher{static_cast<const std::byte*>(block.b), 0};
  const int64_t steps = Tile::mr > 1 && block.m > 1 ? divide_up(block.m, Tile::mr) * tile.steps() : 0;
  int64_t bytes = block.prefetch_bytes;
  if constexpr (requires { Tile::prefetch_streams; }) bytes /= Tile::prefetch_streams;
  if (steps > 0 && bytes > 0) prefetcher = {block.prefetch, std::min<int64_t>(divide_up(bytes, steps), 64), bytes};
  multiply_rows(tile, 0, block.m, prefetcher);
}

// A kernel's run(), from `Tile<vectors>` for each number of vectors that a panel can have.
template <template <int> class Tile, int vectors = panel_vectors>
void run_tiles(const GemmBlock& block) {
  if constexpr (vectors > 1) {
    if (block.n <= (vectors - 1) * lanes) return run_tiles<Tile, vectors - 1>(block);
  }
  for_each_tile<Tile<vectors>>(block);
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
