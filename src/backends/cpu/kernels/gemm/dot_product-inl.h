// Micro-kernels around a dot-product instruction, in which each 32-bit lane sums a word of terms: four uint8 by four
// int8 into int32, which is exact, or two bfloat16 by two into float32.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int word_bytes = 4;

// Of either type, by their bits.
template <int rows, int vectors>
struct WordAccumulators {
  Ints at[rows][vectors];

  template <class Body>
  HWY_INLINE void for_each_row(const Body& body) {
    WEFT_UNROLL for (int row = 0; row < rows; ++row) body(at[row], row);
  }

  HWY_INLINE void write(const GemmBlock& block, int64_t first_row) {
    const int64_t ldc = block.ldc;
    int32_t* c = static_cast<int32_t*>(block.c) + first_row * ldc;
    for_each_row([&](Ints* sums, int row) HWY_ATTR {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) hn::StoreU(sums[v], ints, c + row * ldc + v * lanes);
    });
  }
};

// `dot(sums, a, b)` is the instruction. `Element` is as large as one term.
template <auto dot, class Element>
struct DotProduct {
  template <int vectors>
  struct Tile {
    static constexpr int mr = 6;

    int64_t steps() const { return block.taps * divide_up(block.k * int64_t{sizeof(Element)}, word_bytes); }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([](Ints* sums, int)
                            HWY_ATTR { WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(ints); });

      const auto* b = static_cast<const int32_t*>(block.b);
      const auto add_terms = [&](const auto& word_of) HWY_ATTR {
        Ints b_row[vectors];
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = hn::LoadU(ints, b + v * lanes);
        b += block.ldb;
        prefetcher.step();
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const Ints a_word = hn::Set(ints, static_cast<int32_t>(word_of(row)));
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = dot(sums[v], a_word, b_row[v]);
        });
      };
      const int64_t bytes = block.k * int64_t{sizeof(Element)};
      const int64_t whole = bytes / word_bytes * word_bytes;
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const uint8_t* a[rows];
        WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] =
            static_cast<const uint8_t*>(block.a[tap * block.tap_stride + first_row + row]);
        const auto word_at = [&](int row, int64_t at) {
          uint32_t word = 0;
          std::memcpy(&word, a[row] + at, sizeof(word));
          return word;
        };
        for (int64_t at = 0; at < whole; at += word_bytes) add_terms([&](int row) { return word_at(row, at); });
        // A last word that is not whole is filled with zeros, without reading past the row's end.
        if (whole == bytes) continue;
        if (whole > 0) {
          const int64_t start = bytes - word_bytes;
          add_terms([&](int row) { return word_at(row, start) >> 8 * (whole - start); });
          continue;
        }
        const int64_t last = bytes - 1;
        const int32_t mask = (1 << 8 * bytes) - 1;
        add_terms([&](int row) { return (a[row][0] | a[row][last > 0 ? 1 : 0] << 8 | a[row][last] << 16) & mask; });
      }
      tile.write(block, first_row);
    }

    const GemmBlock& block;
  };
};

// What the kernels of uint8 by int8 share.
constexpr GemmKernel int8_layout(std::string_view instructions, CpuFeatures features) {
  GemmKernel kernel{"int8_gemm", instructions, features, uint8, int8, int32};
  kernel.nr = panel_width;
  kernel.kr = word_bytes;
  kernel.lanes = lanes;
  return kernel;
}

// The one for the instruction `dot`.
template <auto dot>
constexpr GemmKernel int8_gemm(std::string_view instructions, CpuFeatures features) {
  GemmKernel kernel = int8_layout(instructions, features);
  kernel.mr = 6;
  kernel.cost = vector_cost<2>;
  kernel.run = run_tiles<DotProduct<dot, uint8_t>::template Tile>;
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
