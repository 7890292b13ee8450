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

// Asks for a little more of the next weights at each step along K.
struct Prefetcher {
  const std::byte* next;
  int64_t bytes_per_step;

  HWY_INLINE void step() {
    __builtin_prefetch(next, 0, 2);
    next += bytes_per_step;
  }
};

// `Tile` is made from the block, and has `mr`, `steps()` along K, and `multiply<rows>(first_row, prefetcher)`.
// Rows are spread evenly, so that no tile has too few to hide its latency: with an mr of 6, 13 rows are 5 + 4 + 4.
template <class Tile>
void for_each_tile(const GemmBlock& block) {
  static constexpr auto by_height = []<int... index>(std::integer_sequence<int, index...>) {
    return std::array{&Tile::template multiply<index + 1>...};
  }(std::make_integer_sequence<int, Tile::mr>());
  const Tile tile{block};
  const int64_t count = divide_up(block.m, Tile::mr);
  const int64_t short_rows = static_cast<uint32_t>(block.m) / static_cast<uint32_t>(count);
  const int64_t steps = tile.steps();
  const int64_t share = block.prefetch_bytes > 0 && steps > 0 ? divide_up(block.prefetch_bytes, count * steps) : 0;
  Prefetcher prefetcher{share > 0 ? block.prefetch : static_cast<const std::byte*>(block.b),
                        std::min<int64_t>(share, 64)};
  for (int64_t number = 0, row = 0; number < count; ++number, prefetcher.next += steps * prefetcher.bytes_per_step) {
    const int64_t height = short_rows + (number < block.m - short_rows * count ? 1 : 0);
    (tile.*by_height[height - 1])(row, prefetcher);
    row += height;
  }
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
