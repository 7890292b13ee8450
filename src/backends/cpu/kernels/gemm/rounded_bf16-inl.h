// float32 by compressed weights on AVX-512 BF16 or Arm's bf16, under `bf16` precision. The driver widens a block of the
// weights to float32, and this kernel rounds that and its rows to bfloat16, two terms in a word.
#pragma once

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/gemm/halves-inl.h"
#include "backends/cpu/kernels/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// `dot(sums, a, b)` multiplies words.
template <auto dot>
struct RoundedToBfloat16 {
  static constexpr int64_t row_words(int64_t k) { return round_up(k, 2 * lanes) / 2; }
  static int64_t packed_bytes(const GemmSize& size) { return row_words(size.k) * int64_t{sizeof(int32_t)}; }

  static void pack_a(const GemmBlock& block) {
    auto* words = reinterpret_cast<int32_t*>(block.packed_a);
    for (int64_t row = 0; row < block.m; ++row) {
      const auto* terms = block.row_of_a<float>(0, row);
      const auto from = [&](int64_t at) HWY_ATTR {
        return at < block.k ? load(terms + at, std::min(block.k - at, lanes)) : splat(0);
      };
      for (int64_t at = 0; at < block.k; at += 2 * lanes, words += lanes)
        hn::StoreU(narrow_both_natively(from(at), from(at + lanes)), ints, words);
    }
  }

  template <int vectors>
  struct Tile {
    static constexpr int mr = 6;

    int64_t steps() const { return divide_up(block.k, 2); }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      float* c = static_cast<float*>(block.c) + first_row * block.ldc;
      Accumulators<rows, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.for_each([&](Floats& sum, int row, int v)
                        HWY_ATTR { sum = block.accumulates ? sums.read(c + row * block.ldc, v) : splat(0); });
      const int64_t length = row_words(block.k);
      const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + first_row * length;
      const auto* b = reinterpret_cast<const int32_t*>(block.packed_b);
      for (int64_t left = steps(); left > 0; --left, ++a, b += block.ldb) {
        prefetcher.step();
        sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR {
          sum = hn::BitCast(floats,
                            dot(hn::BitCast(ints, sum), hn::Set(ints, a[row * length]), hn::Load(ints, b + v * lanes)));
        });
      }
      if (block.head != nullptr) sums.apply(*block.head, first_row, 0);
      sums.write(c, block.ldc);
    }

    const GemmBlock& block;
  };

  // Word j takes lane j of `first`, and then that of `second`.
  static HWY_INLINE Ints words_of(Floats first, Floats second) {
    const Ints both = narrow_both_natively(first, second);
#if HWY_TARGET == HWY_AVX3
    const Ints order = hn::Iota(ints, 0) * hn::Set(ints, 0x10001) + hn::Set(ints, lanes << 16);
    // NOLINTNEXTLINE(portability-simd-intrinsics): Highway 1.0.3 permutes no lanes of 16 bits.
    return Ints{_mm512_permutexvar_epi16(order.raw, both.raw)};
#else
    return interleave_halves(both, hn::ConcatUpperUpper(ints, both, both))[0];
#endif
  }

  static void run(const GemmBlock& block) {
    const auto* b = static_cast<const float*>(block.b);
    auto* words = reinterpret_cast<int32_t*>(block.packed_b);
    for (int64_t k = 0; k < block.k; k += 2, b += 2 * block.ldb, words += block.ldb) {
      for (int64_t column = 0; column < block.ldb; column += lanes) {
        const Floats second = k + 1 < block.k ? load(b + block.ldb + column) : splat(0);
        hn::Store(words_of(load(b + column), second), ints, words + column);
      }
    }
    run_tiles<Tile>(block);
  }

  static constexpr GemmKernel kernel(std::string_view instructions, CpuFeatures features) {
    return {.kind = "f32_bf16_gemm",
            .instructions = instructions,
            .features = features,
            .precision = Precision::bf16,
            .mr = Tile<panel_vectors>::mr,
            .nr = panel_width,
            .lanes = lanes,
            .cost =
                [](const GemmKernel& kernel, const GemmSize& size) {
                  // Rounding the weights takes as long as four more rows.
                  return size.taps > 1 ? GemmKernel::unable : vector_cost<4>(kernel, {size.m + 4, size.n, 1, size.k});
                },
            .run = run,
            .pack_a = pack_a,
            .packed_bytes = packed_bytes,
            .expanded_bytes = packed_bytes};
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
