// Micro-kernels around a dot-product instruction, in which each 32-bit lane sums a word of terms: four uint8 by four
// int8 into int32, which is exact, or two bfloat16 by two into float32.
#pragma once

#include <cstring>

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

inline constexpr int word_bytes = 4;
inline constexpr EpilogueHead no_head{};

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

  // Sums of bytes are written as they are, and those of bfloat16 after the epilogue's head.
  template <class Element>
  HWY_INLINE void finish(const GemmBlock& block, int64_t first_row) {
    if constexpr (sizeof(Element) == 1) {
      write(block, first_row);
    } else {
      Accumulators<rows, vectors> sums;
      sums.last_lanes = block.n - (vectors - 1) * lanes;
      sums.for_each([&](Floats& sum, int row, int v) HWY_ATTR { sum = hn::BitCast(floats, at[row][v]); });
      sums.finish(block.head != nullptr ? *block.head : no_head, block.c, block.ldc, first_row, 0);
    }
  }
};

// The `Part` at `bytes`, all over a vector.
template <class Part>
HWY_INLINE Ints repeated(const uint8_t* bytes) {
  Part part = 0;
  std::memcpy(&part, bytes, sizeof(part));
  if constexpr (lanes == 1)
    return hn::Set(ints, static_cast<int32_t>(part * (UINT32_MAX / std::numeric_limits<Part>::max())));
  else
    return hn::BitCast(ints, hn::Set(hn::ScalableTag<Part>(), part));
}

// `dot(sums, a, b)` is the instruction. `Element` is as large as one term. A tap `is_ragged` if it ends within a word.
template <auto dot, class Element, bool is_ragged>
struct DotProduct {
  template <int vectors>
  struct Tile {
    static constexpr int mr = tile_rows(vectors);

    int64_t steps() const { return block.taps * divide_up(block.k * int64_t{sizeof(Element)}, word_bytes); }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([](Ints* sums, int)
                            HWY_ATTR { WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(ints); });

      const auto* b = static_cast<const int32_t*>(block.b);
      const int64_t ldb = block.ldb;
      const int64_t bytes = block.k * int64_t{sizeof(Element)};
      const int64_t whole = bytes / word_bytes * word_bytes;
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        if (!is_ragged && is_padding(block, tap, first_row, rows)) {
          b += whole / word_bytes * ldb;
          continue;
        }
        const void* const* entries = block.a + tap * block.tap_stride + first_row;
        const uint8_t* a[rows];
        WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = static_cast<const uint8_t*>(entries[row]);
        const auto add_words = [&](const auto& word_of, const auto& adjust) HWY_ATTR {
          Ints b_row[vectors];
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = adjust(hn::LoadU(ints, b + v * lanes));
          tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
            const Ints word = word_of(a[row]);
            WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = dot(sums[v], word, b_row[v]);
          });
        };
        const auto as_packed = [](Ints weights) HWY_ATTR { return weights; };
        for (int64_t at = 0; at < whole; at += word_bytes, b += ldb) {
          prefetcher.step();
          add_words([&](const uint8_t* row) HWY_ATTR { return repeated<uint32_t>(row + at); }, as_packed);
        }
        if (!is_ragged) continue;
        // Nothing is read past a row's end.
        if constexpr (sizeof(Element) == 2) {
          add_words([&](const uint8_t* row)
                        HWY_ATTR { return hn::And(repeated<uint16_t>(row + whole), hn::Set(ints, 0xFFFF)); },
                    as_packed);
        } else if (whole > 0) {
          // The row's last word overlaps the one before, so the weights move up to meet their terms.
          const auto overlap = static_cast<int>(8 * (whole + word_bytes - bytes));
          add_words([&](const uint8_t* row) HWY_ATTR { return repeated<uint32_t>(row + bytes - word_bytes); },
                    [&](Ints weights) HWY_ATTR { return hn::ShiftLeftSame(weights, overlap); });
        } else {
          const auto add_part = [&]<class Part>(Part mask, int at) HWY_ATTR {
            add_words([&](const uint8_t* row) HWY_ATTR { return repeated<Part>(row + at); },
                      [&](Ints weights) HWY_ATTR { return hn::And(weights, hn::Set(ints, mask << 8 * at)); });
          };
          if (bytes >= 2) add_part(uint16_t{0xFFFF}, 0);
          if (bytes != 2) add_part(uint8_t{0xFF}, static_cast<int>(bytes - 1));
        }
        prefetcher.step();
        b += ldb;
      }
      tile.template finish<Element>(block, first_row);
    }

    const GemmBlock& block;
  };
};

#if HWY_TARGET == HWY_AVX3
// With one vector of columns, each word of A that is loaded feeds one instruction, and the loads set the pace. So this
// tile loads two words at once, and gives each column two lanes. K is a multiple of eight.
template <auto dot>
struct WordPairTile {
  static constexpr int mr = max_tile_rows;

  int64_t steps() const { return block.taps * block.k / word_bytes; }

  template <int rows>
  HWY_INLINE void multiply(int64_t first_row, Prefetcher) const {
    WordAccumulators<rows, 2> tile;
    tile.for_each_row([](Ints* sums, int) HWY_ATTR { sums[0] = sums[1] = hn::Zero(ints); });
    const auto* b = static_cast<const int32_t*>(block.b);
    constexpr int64_t ldb = lanes;
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      if (is_padding(block, tap, first_row, rows)) {
        b += block.k / word_bytes * ldb;
        continue;
      }
      const void* const* entries = block.a + tap * block.tap_stride + first_row;
      const uint8_t* a[rows];
      WEFT_UNROLL for (int row = 0; row < rows; ++row) a[row] = static_cast<const uint8_t*>(entries[row]);
      for (int64_t at = 0; at < block.k; at += 2 * word_bytes, b += 2 * ldb) {
        Ints second = hn::LoadU(ints, b + ldb);
        asm("" : "+v"(second.raw));  // Or the compiler loads it twice.
        const auto b_row = interleaved(hn::LoadU(ints, b), second);
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const Ints words = repeated<uint64_t>(a[row] + at);
          WEFT_UNROLL for (int v = 0; v < 2; ++v) sums[v] = dot(sums[v], words, b_row[v]);
        });
      }
    }
    const int64_t ldc = block.ldc;
    int32_t* c = static_cast<int32_t*>(block.c) + first_row * ldc;
    tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
      const auto mixed = interleaved(sums[0], sums[1]);
      const auto by_word = interleaved(mixed[0], mixed[1]);
      hn::StoreU(by_word[0] + by_word[1], ints, c + row * ldc);
    });
  }

  // x0 y0 x1 y1, and x2 y2 x3 y3, within each four lanes. Two more rounds of it part the two words' lanes again.
  HWY_INLINE static std::array<Ints, 2> interleaved(Ints x, Ints y) {
    return {hn::InterleaveLower(ints, x, y), hn::InterleaveUpper(ints, x, y)};
  }

  const GemmBlock& block;
};
#endif

template <auto dot, class Element>
void run_dot_products(const GemmBlock& block) {
  block.k * sizeof(Element) % word_bytes != 0 ? run_tiles<DotProduct<dot, Element, true>::template Tile>(block)
                                              : run_tiles<DotProduct<dot, Element, false>::template Tile>(block);
}

template <auto dot>
void run_int8_tiles(const GemmBlock& block) {
#if HWY_TARGET == HWY_AVX3
  if (block.ldb == lanes && block.k % 8 == 0 && block.taps * block.k >= 32)
    return for_each_tile<WordPairTile<dot>>(block);
#endif
  run_dot_products<dot, uint8_t>(block);
}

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
  kernel.run = run_int8_tiles<dot>;
  return kernel;
}

// The kernel of bfloat16 by bfloat16 for the instruction `dot`.
template <auto dot>
constexpr GemmKernel bf16_gemm(std::string_view instructions, CpuFeatures features) {
  return {.kind = "bf16_gemm",
          .instructions = instructions,
          .features = features,
          .a = bfloat16,
          .b = bfloat16,
          .has_bfloat16_head = true,
          .mr = 6,
          .nr = panel_width,
          .kr = 2,
          .lanes = lanes,
          .cost = vector_cost<2>,
          .run = run_dot_products<dot, uint16_t>};
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
