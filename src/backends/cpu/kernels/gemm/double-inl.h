// The micro-kernel for float64. Each sum is one chain of multiply-adds in the order of K, as in FloatTile.
#pragma once

#include "backends/cpu/kernels/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int64_t double_lanes = hn::MaxLanes(doubles);

template <int vectors>
struct DoubleTile {
  static constexpr int mr = tile_rows(vectors);

  int64_t steps() const { return block.taps * block.k; }

  template <int rows>
  HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
    hn::Vec<decltype(doubles)> sums[rows][vectors];
    const auto for_each_sum = [&](const auto& visit) HWY_ATTR {
      WEFT_UNROLL for (int row = 0; row < rows; ++row) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) visit(sums[row][v], row, v * double_lanes);
      }
    };
    for_each_sum([](auto& sum, int, int64_t) HWY_ATTR { sum = hn::Zero(doubles); });
    const auto* b = static_cast<const double*>(block.b);
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const double* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = block.row_of_a<double>(tap, first_row + row);
#pragma GCC unroll 2
      for (int64_t k = 0; k < block.k; ++k, b += block.ldb) {
        for_each_sum([&](auto& sum, int row, int64_t column) HWY_ATTR {
          sum = hn::MulAdd(hn::Set(doubles, a[row][k]), hn::LoadU(doubles, b + column), sum);
        });
        prefetcher.step();
      }
    }
    const int64_t ldc = block.ldc;
    double* c = static_cast<double*>(block.c) + first_row * ldc;
    for_each_sum([&](auto& sum, int row, int64_t column)
                     HWY_ATTR { hn::StoreU(sum, doubles, c + row * ldc + column); });
  }

  const GemmBlock& block;
};

template <int vectors = panel_vectors>
void run_doubles(const GemmBlock& block) {
  if constexpr (vectors > 1) {
    if (block.n <= (vectors - 1) * double_lanes) return run_doubles<vectors - 1>(block);
  }
  for_each_tile<DoubleTile<vectors>>(block);
}

// `gemm` is the same instructions' float_gemm().
constexpr GemmKernel double_gemm(GemmKernel gemm) {
  gemm.kind = "f64_gemm";
  gemm.a = gemm.b = gemm.accumulator = float64;
  gemm.mr = DoubleTile<panel_vectors>::mr;
  gemm.nr = panel_vectors * double_lanes;
  gemm.lanes = double_lanes;
  gemm.run = run_doubles<>;
  return gemm;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
