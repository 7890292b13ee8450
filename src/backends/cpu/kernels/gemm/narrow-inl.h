// The narrow gemm, for a last panel that would leave half a vector empty, as 8, 24 or 40 columns do with AVX-512. Each
// column takes two lanes, one for its even terms and one for its odd, and two terms of A are broadcast at once:
//
//   A   a0  a1  a0  a1  ...
//   B   b00 b10 b01 b11 ...      so 24 columns are three full vectors for two terms, and not four
//
// The weights are the plain kernel's, and are interleaved for each block of rows.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/gemm/float-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

class NarrowGemm {
 public:
  // `gemm` is the same instructions' float_gemm().
  static constexpr GemmKernel kernel(GemmKernel gemm) {
    gemm.kind = "f32_narrow_gemm";
    gemm.precision = Precision::standard;
    gemm.max_kc = 1024;
    // It saves half a vector, or for one whole vector some loads. But it interleaves B, and adds each row's halves.
    gemm.cost = [](const GemmKernel& self, const GemmSize& size) {
      const auto k = static_cast<double>(size.taps * size.k);
      const double saved = divide_up(size.n, half) % 2 == 1 ? 0.25 : (size.n <= lanes ? 0.12 : 0);
      const auto lone_terms = static_cast<double>(size.taps * (size.k % 2));
      return vector_cost<2>(self, size) + 4 * k + static_cast<double>(size.m) * (2 + lone_terms - saved * k);
    };
    gemm.run = run;
    gemm.expanded_bytes = [](const GemmSize& size) { return size.taps * round_up(size.k, 2) * int64_t{sizeof(float)}; };
    return gemm;
  }

 private:
  static constexpr int64_t half = lanes / 2;  // The columns of a vector.

  template <int halves>
  struct Tile {
    static constexpr int mr = tile_rows(halves);
    static constexpr int vectors = (halves + 1) / 2;

    int64_t steps() const { return 0; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher) const {
      Accumulators<rows, vectors> totals;
      totals.prefetch_residual(block.head, first_row);
      Accumulators<rows, halves> sums;
      sums.clear();
      const auto* b = reinterpret_cast<const float*>(block.packed_b);
      const int64_t k = block.k;
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        if (is_padding(block, tap, first_row, rows)) {
          b += round_up(k, 2) * vectors * lanes;
          continue;
        }
        const float* a[rows];
        WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = block.row_of_a<float>(tap, first_row + row);
        const auto add_terms = [&](int64_t at, auto count) HWY_ATTR {
          Floats weights[halves];
          WEFT_UNROLL for (int v = 0; v < halves; ++v) weights[v] = load(b + v * lanes);
          b += 2 * vectors * lanes;
          WEFT_UNROLL for (int row = 0; row < rows; ++row) {
            double terms = 0;
            std::memcpy(&terms, a[row] + at, count * sizeof(float));
            const Floats x = hn::BitCast(floats, hn::Set(doubles, terms));
            WEFT_UNROLL for (int v = 0; v < halves; ++v) sums.at[row][v] = hn::MulAdd(x, weights[v], sums.at[row][v]);
          }
        };
        for (int64_t at = 0; at + 1 < k; at += 2) add_terms(at, std::integral_constant<int, 2>());
        if (k % 2 == 1) add_terms(k - 1, std::integral_constant<int, 1>());
      }

      totals.last_lanes = block.n - (vectors - 1) * lanes;
      totals.for_each([&](Floats& total, int row, int v) HWY_ATTR {
        const Floats left = sums.at[row][2 * v];
        const Floats right = sums.at[row][std::min(2 * v + 1, halves - 1)];
        total = hn::ConcatEven(floats, right, left) + hn::ConcatOdd(floats, right, left);
      });
      totals.finish_block(block.head, block.accumulates, static_cast<float*>(block.c), block.ldc, first_row);
    }

    const GemmBlock& block;
  };

  template <int halves>
  static void interleave_and_multiply(const GemmBlock& block) {
    auto* to = reinterpret_cast<float*>(block.packed_b);
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      for (int64_t at = 0; at < block.k; at += 2) {
        const float* even = static_cast<const float*>(block.b) + (tap * block.k + at) * block.ldb;
        for (int64_t column = 0; column < halves * half; column += lanes, to += 2 * lanes) {
          const Floats odd = at + 1 < block.k ? load(even + block.ldb + column) : splat(0);
          hn::StoreInterleaved2(load(even + column), odd, floats, to);
        }
      }
    }
    for_each_tile<Tile<halves>>(block);
  }

  static void run(const GemmBlock& block) {
    const int64_t halves = divide_up(block.n, half);
    if (halves == 1) return interleave_and_multiply<1>(block);
    if (halves == 2) return interleave_and_multiply<2>(block);
    if (halves == 3) return interleave_and_multiply<3>(block);
    if constexpr (panel_vectors > 2) {
      if (halves == 5) return interleave_and_multiply<5>(block);
    }
    run_tiles<FloatTiles<float32, max_tile_rows>::Tile>(block);
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
