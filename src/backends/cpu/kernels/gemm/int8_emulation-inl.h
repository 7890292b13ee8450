// Exact products of bytes where no instruction multiplies uint8 by int8. The rows are first staged in a form that some
// instruction takes, once for all panels.
//
// What a form sums for a row and a column is their product, plus a number of the row's own and one of the column's own.
// A staged row ends with the first, and a row of zeros gives the second. Sums wrap, so subtracting them is exact.
#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/vector-inl.h"
#include "base/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

HWY_INLINE Ints load_quads(const int8_t* from) { return hn::LoadU(ints, reinterpret_cast<const int32_t*>(from)); }

#if HWY_TARGET != HWY_AVX3
// Each word becomes two: its even bytes as int16, and its odd ones. AVX2's product of bytes would saturate.
// Winograd's inner product then needs half the multiplications: a0*b0 + a1*b1 = (a0 + b1)(a1 + b0) - a0*a1 - b0*b1.
struct AsHalves {
  static constexpr int parts = 2;
  static constexpr int tile_rows = 4;
  using Word = std::array<Ints, parts>;

  static constexpr uint32_t stage(uint32_t word, int part) { return word >> 8 * part & 0x00FF00FF; }
  static uint32_t own_term(uint32_t word) {
    return (word & 0xFF) * (word >> 8 & 0xFF) + (word >> 16 & 0xFF) * (word >> 24);
  }

#if HWY_TARGET == HWY_SCALAR
  static Word factor(Ints word) { return {word, hn::ShiftRight<8>(word)}; }

  static Ints add(Ints sums, const Word& a, const Word& b) {
    const auto product = [&](int shift) {
      const auto plus = [&](Ints x, Ints y) { return (x.raw >> shift & 0xFF) + static_cast<int8_t>(y.raw >> shift); };
      return plus(a[0], b[1]) * plus(a[1], b[0]);
    };
    return sums + hn::Set(ints, product(0) + product(16));
  }
#else
  static constexpr hn::ScalableTag<int16_t> halves{};

  static HWY_INLINE Word factor(Ints words) {
    const auto x = hn::BitCast(halves, words);
    return {hn::BitCast(ints, hn::ShiftRight<8>(hn::ShiftLeft<8>(x))), hn::BitCast(ints, hn::ShiftRight<8>(x))};
  }

  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    const auto x = hn::BitCast(halves, a[0]) + hn::BitCast(halves, b[1]);
    const auto y = hn::BitCast(halves, a[1]) + hn::BitCast(halves, b[0]);
#if HWY_ARCH_X86
    return sums +
           Ints{_mm256_madd_epi16(x.raw, y.raw)};  // NOLINT(portability-simd-intrinsics): Highway 1.0.3 lacks it.
#else
    // NOLINTNEXTLINE(portability-simd-intrinsics)
    return sums + Ints(vpaddq_s32(vmull_s16(vget_low_s16(x.raw), vget_low_s16(y.raw)), vmull_high_s16(x.raw, y.raw)));
#endif
  }
#endif
};
#endif

#if HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR
// Each byte less 128, for Arm's dot product of signed bytes.
struct AsSigned {
  static constexpr int parts = 1;
  static constexpr int tile_rows = 6;
  using Word = std::array<Ints, parts>;

  static constexpr uint32_t stage(uint32_t word, int) { return word ^ 0x80808080; }
  static uint32_t own_term(uint32_t) { return 0; }
  static HWY_INLINE Word factor(Ints words) { return {words}; }

  // The compiler is not told of this instruction, or it might use it in kernels that run without.
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a[0].raw), "w"(b[0].raw));
    return sums;
  }
};
#endif

template <class Form>
void stage_rows(const NarrowPanel& given, uint32_t* __restrict staged) {
  const NarrowPanel panel = given;
  const int64_t whole = panel.depth / NarrowPanel::word;
  const int64_t rest = panel.depth % NarrowPanel::word;
  const auto put = [&](int64_t at, uint32_t word) {
    WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) staged[at * Form::parts + part] =
        Form::stage(word, part);
    return Form::own_term(word);
  };
  for (int64_t row = 0; row < panel.rows; ++row) {
    uint32_t own = 0;
    for (int64_t tap = 0; tap < panel.taps; ++tap) {
      const auto* from = static_cast<const uint8_t*>(panel.a[tap * panel.tap_stride + row]);
#pragma omp simd reduction(+ : own)
      for (int64_t at = 0; at < whole; ++at) {
        using Unaligned [[gnu::aligned(1), gnu::may_alias]] = uint32_t;
        own += put(at, reinterpret_cast<const Unaligned*>(from)[at]);
      }
      staged += whole * Form::parts;
      if (rest == 0) continue;
      from += whole * NarrowPanel::word;
      own += put(0, from[0] | (rest > 1 ? from[1] << 8 : 0) | (rest > 2 ? from[2] << 16 : 0));
      staged += Form::parts;
    }
    *staged++ = own;
  }
}

template <class Form, int vectors>
struct StagedTiles {
  static constexpr int most_rows = Form::tile_rows;
  using Word = Form::Word;

  explicit HWY_INLINE StagedTiles(const NarrowPanel& given)
      : panel(given), words(panel.taps * divide_up(panel.depth, NarrowPanel::word)) {
    const Word zeros = repeat([](int part) { return Form::stage(0, part); });
    Ints sums[vectors];
    WEFT_UNROLL for (Ints& sum : sums) sum = hn::Zero(ints);
    for (int64_t word = 0; word < words; ++word) {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = Form::add(sums[v], zeros, weights(panel.b, word, v));
    }
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) columns_own[v] = sums[v];
  }

  static HWY_INLINE Word repeat(const auto& part_of) {
    Word word;
    WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) word[part] =
        hn::Set(ints, static_cast<int32_t>(part_of(part)));
    return word;
  }

  static HWY_INLINE Word weights(const int8_t* b, int64_t word, int v) {
    return Form::factor(load_quads(b + (word * vectors + v) * lanes * NarrowPanel::word));
  }

  template <int rows>
  HWY_FLATTEN void multiply(int64_t first_row) const {
    const int64_t length = words * Form::parts + 1;
    const uint32_t* a = panel.staged + first_row * length;
    const auto for_each_row = [](const auto& body)
                                  HWY_ATTR { WEFT_UNROLL for (int row = 0; row < rows; ++row) body(row); };
    Ints sums[rows][vectors];
    for_each_row([&](int row) HWY_ATTR {
      const Ints start = hn::Set(ints, static_cast<int32_t>(0 - a[(row + 1) * length - 1]));
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[row][v] = start - columns_own[v];
    });

    const int8_t* panel_b = panel.b;
    const int8_t* prefetch = panel.prefetch + first_row * panel.prefetch_share;
    const int64_t prefetch_step = std::min(divide_up(rows * panel.prefetch_share, words + 1), int64_t{64});
    for (int64_t word = 0; word < words; ++word, a += Form::parts, prefetch += prefetch_step) {
      __builtin_prefetch(prefetch, 0, 2);
      Word b[vectors];
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) b[v] = weights(panel_b, word, v);
      for_each_row([&](int row) HWY_ATTR {
        const Word term = repeat([&](int part) { return a[row * length + part]; });
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[row][v] = Form::add(sums[row][v], term, b[v]);
      });
    }

    const int64_t columns = panel.columns;
    int32_t* c = panel.c + first_row * columns;
    for_each_row([&](int row) HWY_ATTR {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) hn::StoreU(sums[row][v], ints, c + row * columns + v * lanes);
    });
  }

  const NarrowPanel& panel;
  int64_t words;
  Ints columns_own[vectors];
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
