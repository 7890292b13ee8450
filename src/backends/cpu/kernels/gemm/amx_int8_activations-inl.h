// int8_activations-inl.h on AMX. One instruction sums a span for 16 rows by 16 columns. The scales change with each
// span, so its sums go through memory to the vector units, which scale one span while the unit multiplies the next.
#pragma once

#include "backends/cpu/kernels/gemm/amx-inl.h"
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

struct BySpanTiles {
  static constexpr CodeRange range = CodeRange::unsigned_bytes;
  static constexpr double cycles = 2.5;

  static HWY_INLINE void arrange(Ints&, Ints&) {}

  // Tiles 0 to 3 hold sums, 4 a span of each row, and 6 and 7 its codes.
  static void claim() {
    struct alignas(64) Shapes {
      std::array<uint8_t, 16> palette{1};
      std::array<uint16_t, 16> bytes{64, 64, 64, 64, Span::most_terms, Span::most_terms, 64, 64};
      std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, Span::most_words, Span::most_words};
    };
    static constexpr Shapes shapes;
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }

  // A span of 16 terms ends in zeros, so it does not matter what follows its codes.
  template <int vectors>
  static HWY_INLINE void multiply(const Span* spans, int64_t stride, const ExpandedSpan<1, vectors>& b,
                                  Ints (&products)[side][vectors]) {
    asm volatile("tileloadd (%0,%1,1), %%tmm4" : : "r"(spans), "r"(stride * int64_t{sizeof(Span)}) : "memory");
    [&]<int... v>(std::integer_sequence<int, v...>) {
      (multiply_tile<v>(&b.codes[0][0][v], vectors * line_bytes), ...);
      (store_tile<v>(&products[0][v], vectors * line_bytes), ...);
    }(std::make_integer_sequence<int, vectors>());
  }

  template <int bits, int vectors = panel_vectors>
  static HWY_FLATTEN void run(const GemmBlock& block) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run<bits, vectors - 1>(block);
    }
    expand_panel<BySpanTiles, bits, vectors>(block);
    const SpanRows a(block);
    const auto* b = reinterpret_cast<const ExpandedSpan<1, vectors>*>(block.packed_b);
    Fetcher fetcher(block.prefetch, block.prefetch_bytes, divide_up(block.m, side) * a.count);
    for (int64_t top = 0; top < block.m; top += side) {
      const int64_t rows = std::min(side, block.m - top);
      Ints products[2][side][vectors];
      Accumulators<1, vectors> sums[side];
      for (auto& row : sums) row.clear();
      multiply(a.row(top), a.count, b[0], products[0]);
      for (int64_t span = 0; span < a.count; ++span) {
        if (span + 1 < a.count) multiply(a.row(top) + span + 1, a.count, b[span + 1], products[(span + 1) % 2]);
        fetcher.step();
        const Factors<vectors> factors = b[span].factors;
        for (int64_t row = 0; row < rows; ++row) {
          const Span& terms = a.row(top + row)[span];
          block.quantization.has_zeros ? factors.template add<true>(terms, products[span % 2][row], sums[row].at[0])
                                       : factors.template add<false>(terms, products[span % 2][row], sums[row].at[0]);
        }
      }
      for (int64_t row = 0; row < rows; ++row) {
        sums[row].last_lanes = block.n - (vectors - 1) * lanes;
        if (block.head != nullptr) sums[row].apply(*block.head, top + row, 0);
        sums[row].write(static_cast<float*>(block.c) + (top + row) * block.ldc, 0);
      }
    }
  }

  template <int bits>
  static constexpr GemmKernel kernel() {
    using Shared = Int8Activations<BySpanTiles, bits>;
    GemmKernel kernel = Shared::layout(bits == 4 ? "w4a8_gemm" : "w8a8_gemm", "amx", feature::amx);
    kernel.mr = side;
    kernel.cost = [](const GemmKernel&, const GemmSize& size) {
      return Shared::cost(size, static_cast<double>(round_up(size.m, side) + 4));
    };
    kernel.run = run<bits>;
    kernel.expanded_bytes = Shared::expanded_bytes;
    kernel.enter = claim;
    kernel.leave = release_unit;
    return kernel;
  }

 private:
  template <int v>
  static HWY_INLINE void multiply_tile(const Ints* codes, int64_t stride) {
    asm volatile("tilezero %%tmm%c0\n tileloadd (%2,%3,1), %%tmm%c1\n tdpbsud %%tmm%c1, %%tmm4, %%tmm%c0"
                 :
                 : "i"(v), "i"(6 + v % 2), "r"(codes), "r"(stride)
                 : "memory");
  }

  template <int v>
  static HWY_INLINE void store_tile(Ints* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(v), "r"(to), "r"(stride) : "memory");
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
