// Exact gemms of bytes where no instruction multiplies uint8 by int8. A is packed into a form that some instruction
// takes, once for all panels.
//
// What a form sums for a row and a column is their product, plus a term of the row's own and one of the column's own.
// A packed row ends with the first, and a row of zeros gives the second. Sums wrap, so subtracting them is exact.
#pragma once

#include "backends/cpu/kernels/gemm/dot_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// For int8_depthwise().
HWY_INLINE Ints multiply_add_bytes(Ints sums, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX2
  return sums + Ints{_mm256_madd_epi16(a.raw, b.raw)};  // NOLINT(portability-simd-intrinsics): Highway 1.0.3 lacks it.
#else
  return sums + a * b;
#endif
}

// Each word becomes two: its even bytes as int16, and its odd ones. AVX2's product of bytes would saturate.
// Winograd's inner product then needs half the multiplications: a0*b0 + a1*b1 = (a0 + b1)(a1 + b0) - a0*a1 - b0*b1.
struct AsHalves {
  static constexpr int parts = 2;
  static constexpr int mr = 4;
  using Word = std::array<Ints, parts>;

  static constexpr uint32_t pack(uint32_t word, int part) { return word >> 8 * part & 0x00FF00FF; }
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

template <class Form>
struct EmulatedInt8 {
  using Word = Form::Word;

  static constexpr int64_t packed_words(int64_t taps, int64_t k) {
    return taps * divide_up(k, word_bytes) * Form::parts + 1;
  }

  static void pack_a(const GemmBlock& given) {
    const GemmBlock block = given;
    auto* __restrict packed = reinterpret_cast<uint32_t*>(block.packed_a);
    const int64_t whole = block.k / word_bytes;
    const int64_t rest = block.k % word_bytes;
    const auto put = [&](int64_t at, uint32_t word) {
      WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) packed[at * Form::parts + part] =
          Form::pack(word, part);
      return Form::own_term(word);
    };
    for (int64_t row = 0; row < block.m; ++row) {
      uint32_t own = 0;
      for (int64_t tap = 0; tap < block.taps; ++tap) {
        const auto* from = block.row_of_a<uint8_t>(tap, row);
#pragma omp simd reduction(+ : own)
        for (int64_t at = 0; at < whole; ++at) {
          using Unaligned [[gnu::aligned(1), gnu::may_alias]] = uint32_t;
          own += put(at, reinterpret_cast<const Unaligned*>(from)[at]);
        }
        packed += whole * Form::parts;
        if (rest == 0) continue;
        from += whole * word_bytes;
        own += put(0, from[0] | (rest > 1 ? from[1] << 8 : 0) | (rest > 2 ? from[2] << 16 : 0));
        packed += Form::parts;
      }
      *packed++ = own;
    }
  }

  static HWY_INLINE Word broadcast(const auto& part_of) {
    Word word;
    WEFT_UNROLL for (int part = 0; part < Form::parts; ++part) word[part] =
        hn::Set(ints, static_cast<int32_t>(part_of(part)));
    return word;
  }
  static HWY_INLINE Word weights(const int32_t* b, int v) { return Form::factor(hn::LoadU(ints, b + v * lanes)); }

  template <int vectors>
  struct Tile {
    static constexpr int mr = Form::mr;

    explicit HWY_INLINE Tile(const GemmBlock& given)
        : block(given), words(block.taps * divide_up(block.k, word_bytes)) {
      const Word zeros = broadcast([](int part) { return Form::pack(0, part); });
      Ints sums[vectors];
      WEFT_UNROLL for (Ints& sum : sums) sum = hn::Zero(ints);
      const auto* b = static_cast<const int32_t*>(block.b);
      for (int64_t word = 0; word < words; ++word, b += block.ldb) {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = Form::add(sums[v], zeros, weights(b, v));
      }
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) columns_own[v] = sums[v];
    }

    int64_t steps() const { return words; }

    template <int rows>
    HWY_INLINE void multiply(int64_t first_row, Prefetcher prefetcher) const {
      const int64_t length = words * Form::parts + 1;
      const uint32_t* a = reinterpret_cast<const uint32_t*>(block.packed_a) + first_row * length;
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
        const Ints start = hn::Set(ints, static_cast<int32_t>(0 - a[(row + 1) * length - 1]));
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = start - columns_own[v];
      });
      const auto* b = static_cast<const int32_t*>(block.b);
      for (int64_t word = 0; word < words; ++word, a += Form::parts, b += block.ldb) {
        prefetcher.step();
        Word b_row[vectors];
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) b_row[v] = weights(b, v);
        tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
          const Word term = broadcast([&](int part) { return a[row * length + part]; });
          WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = Form::add(sums[v], term, b_row[v]);
        });
      }
      tile.write(block, first_row);
    }

    const GemmBlock& block;
    int64_t words;
    Ints columns_own[vectors];
  };
};

template <class Form>
constexpr GemmKernel emulated_int8_gemm(std::string_view instructions, CpuFeatures features) {
  using Kernel = EmulatedInt8<Form>;
  GemmKernel kernel = int8_layout(instructions, features);
  kernel.mr = Form::mr;
  kernel.cost = vector_cost<2 / Form::parts>;
  kernel.run = run_tiles<Kernel::template Tile>;
  kernel.pack_a = Kernel::pack_a;
  kernel.packed_bytes = [](const GemmSize& size) { return Kernel::packed_words(size.taps, size.k) * word_bytes; };
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
