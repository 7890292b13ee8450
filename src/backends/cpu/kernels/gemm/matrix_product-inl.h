// A micro-kernel around Arm's matrix products, usmmla and bfmmla. Each multiplies two rows by two columns, two words
// deep, and so does the work of two dot products. It reads the panels of dot_product-inl.h, and interleaves two rows
// of a panel as it goes:
//
//   word w      c0  c1  c2  c3           c0 c0' c1 c1'   gives   r0c0 r0c1 r1c0 r1c1
//   word w + 1  c0' c1' c2' c3'   ->     c2 c2' c3 c3'   gives   r0c2 r0c3 r1c2 r1c3
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Two words of each of two rows, as the instructions take A.
HWY_INLINE Ints load_pair_of_rows(const void* first, const void* second) {
  const hn::Full64<uint8_t> two_words;
  const auto load = [&](const void* from) HWY_ATTR { return hn::LoadU(two_words, static_cast<const uint8_t*>(from)); };
  return hn::BitCast(ints, hn::Combine(hn::Full128<uint8_t>(), load(second), load(first)));
}

// From the sums of pairs of rows by pairs of columns, to a row's columns in each vector.
template <int rows, int vectors>
HWY_INLINE void part_pairs_of_rows(const Ints (&sums)[(rows + 1) / 2][2 * vectors], Ints (&by_row)[rows][vectors]) {
  WEFT_UNROLL for (int row = 0; row < rows; ++row) {
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
      const Ints left = sums[row / 2][2 * v];
      const Ints right = sums[row / 2][2 * v + 1];
      by_row[row][v] = row % 2 == 0 ? hn::ConcatLowerLower(ints, right, left) : hn::ConcatUpperUpper(ints, right, left);
    }
  }
}

// `product(sums, a, b)` is the instruction, and `dot` the dot product of the same types.
template <auto product, auto dot, class Element>
struct MatrixProduct {
  static constexpr int64_t step_bytes = 2 * word_bytes;

  template <int vectors>
  struct Tile {
    static constexpr int mr = 6;

    int64_t steps() const { return block.taps * block.k * int64_t{sizeof(Element)} / step_bytes; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      constexpr int pairs = (rows + 1) / 2;
      Ints sums[pairs][2 * vectors];
      WEFT_UNROLL for (auto& pair : sums) { WEFT_UNROLL for (Ints& sum : pair) sum = hn::Zero(ints); }

      const auto* b = static_cast<const int32_t*>(block.b);
      const int64_t ldb = block.ldb;
      const int64_t bytes = block.k * int64_t{sizeof(Element)};
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        if (is_padding(block, tap, first_row, rows)) {
          b += bytes / word_bytes * ldb;
          continue;
        }
        const void* const* entries = block.a + tap * block.tap_stride + first_row;
        const uint8_t* a[2 * pairs];
        WEFT_UNROLL for (int row = 0; row < 2 * pairs; ++row) a[row] =
            static_cast<const uint8_t*>(entries[std::min(row, rows - 1)]);
        for (int64_t at = 0; at < bytes; at += step_bytes, b += 2 * ldb) {
          prefetcher.step();
          Ints terms[pairs];
          WEFT_UNROLL for (int pair = 0; pair < pairs; ++pair) terms[pair] =
              load_pair_of_rows(a[2 * pair] + at, a[2 * pair + 1] + at);
          WEFT_UNROLL for (int half = 0; half < 2 * vectors; ++half) {
            const Ints first = hn::LoadU(ints, b + half / 2 * lanes);
            const Ints second = hn::LoadU(ints, b + ldb + half / 2 * lanes);
            const Ints columns =
                half % 2 == 0 ? hn::InterleaveLower(ints, first, second) : hn::InterleaveUpper(ints, first, second);
            WEFT_UNROLL for (int pair = 0; pair < pairs; ++pair) sums[pair][half] =
                product(sums[pair][half], terms[pair], columns);
          }
        }
      }
      WordAccumulators<rows, vectors> tile;
      part_pairs_of_rows(sums, tile.at);
      tile.template finish<Element>(block, first_row);
    }

    const GemmBlock& block;
  };

  // One row would waste half of each product, and a tap must be whole steps.
  static void run(const GemmBlock& block) {
    if (block.m == 1 || block.k * int64_t{sizeof(Element)} % step_bytes != 0)
      return run_dot_products<dot, Element>(block);
    run_tiles<Tile>(block);
  }

  // `kernel` is the one for `dot`. A step is 24 products, 8 interleavings and 3 insertions, where that has 48.
  static constexpr GemmKernel in_place_of(GemmKernel kernel) {
    kernel.cost = vector_cost<3>;
    kernel.run = run;
    return kernel;
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
