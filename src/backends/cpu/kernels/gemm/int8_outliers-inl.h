// An exact gemm from AVX2's product of bytes, which is a fifth faster than int16 but saturates.
//
// a0*b0 + a1*b1 fits int16 for any weights if a0 + a1 <= 256. After a ReLU or its kin nearly all pairs are that small,
// since a tensor's scale is set by its largest element. The few words of A that have a larger pair are outliers: each
// leaves half of every byte in its place, and the other halves go into a list, which is multiplied afterwards. A block
// with many outliers, as around a zero point of 128, is packed for AsHalves instead. The sums are the same either way.
#pragma once

#include <bit>

#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// In each int16, the saturated sum of two products of an unsigned byte and a signed one.
HWY_INLINE Ints multiply_pairs(Ints a, Ints b) {
  return Ints{_mm256_maddubs_epi16(a.raw, b.raw)};  // NOLINT(portability-simd-intrinsics): Highway 1.0.3 lacks it.
}

struct AsSmallBytes {
  static constexpr int parts = 1;
  using Word = std::array<Ints, parts>;

  static HWY_INLINE Word pack(Ints words) { return {words}; }
  static HWY_INLINE Ints own_term(const Word&) { return hn::Zero(ints); }
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    return sums + dot_halves(multiply_pairs(a[0], b[0]), hn::Set(ints, 0x00010001));
  }

  // A bit for each word that has too large a pair.
  static HWY_INLINE uint32_t find_outliers(Ints words) {
    const hn::ScalableTag<uint16_t> pairs;
    const auto sums = hn::BitCast(pairs, multiply_pairs(words, hn::Set(ints, 0x01010101)));
    uint8_t bits = 0;
    hn::StoreMaskBits(ints, hn::Gt(hn::BitCast(ints, hn::SaturatedSub(sums, hn::Set(pairs, 256))), hn::Zero(ints)),
                      &bits);
    return bits;
  }
};

// Packed rows start with the count of their outliers, or -1 if they are in halves. The list follows the tiles.
class OutlierGemm {
 public:
  // In the place of a kernel's own methods, which must be those for AsHalves.
  static constexpr GemmKernel extend(GemmKernel kernel) {
    kernel.run = run<>;
    kernel.pack_a = pack_a;
    kernel.packed_bytes = [](const GemmSize& size) { return (Halves::row_words(size.taps, size.k) + 1) * word_bytes; };
    return kernel;
  }

 private:
  using Bytes = EmulatedInt8<AsSmallBytes>;
  using Halves = EmulatedInt8<AsHalves>;
  static constexpr int mr = Bytes::mr;

  struct Outlier {
    int32_t row;
    int32_t word;
    int32_t halves;
  };

  static HWY_INLINE GemmBlock after_count(GemmBlock block) {
    block.packed_a += word_bytes;
    return block;
  }

  // Gives the count of outliers, or -1 as soon as they are more than a word in 16, beyond which they save nothing.
  static HWY_INLINE int32_t pack_bytes(const GemmBlock& block) {
    const int64_t length = Bytes::row_words(block.taps, block.k);
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    auto* packed = reinterpret_cast<int32_t*>(block.packed_a);
    auto* outliers = reinterpret_cast<Outlier*>(packed + block.m * length);
    int32_t count = 0;
    const auto split = [&]<int rows>(int64_t top) HWY_ATTR {
      // The first few rows may have more than their share.
      const int64_t most = std::min(top + 16, block.m) * words / 16;
      int32_t* tile = packed + top * length;
      for (int64_t at = 0; at < rows * words; at += lanes) {
        const int64_t left = std::min(lanes, rows * words - at);
        const Ints x =
            load_bytes(reinterpret_cast<const uint8_t*>(tile + at), rows > 1 ? vector_bytes : left * word_bytes);
        for (uint32_t found = AsSmallBytes::find_outliers(x); found != 0; found &= found - 1) {
          if (count >= most) return false;
          const int64_t index = at + std::countr_zero(found);
          const int32_t halves = tile[index] >> 1 & 0x7F7F7F7F;
          tile[index] = static_cast<int32_t>(static_cast<uint32_t>(tile[index]) - halves);
          outliers[count++] = {static_cast<int32_t>(top + index % rows), static_cast<int32_t>(index / rows), halves};
        }
      }
      return true;
    };
    int64_t row = 0;
    for (; row + mr <= block.m; row += mr) {
      Bytes::interleave_tile(block, row, packed + row * length);
      if (!split.template operator()<mr>(row)) return -1;
    }
    for (; row < block.m; ++row) {
      Bytes::pack_row(block, row, packed + row * length);
      if (!split.template operator()<1>(row)) return -1;
    }
    return count;
  }

  static HWY_FLATTEN void pack_a(const GemmBlock& given) {
    const GemmBlock block = after_count(given);
    const int32_t count = pack_bytes(block);
    *reinterpret_cast<int32_t*>(given.packed_a) = count;
    if (count < 0) Halves::pack_a(block);
  }

  template <int rows, int vectors>
  static HWY_NOINLINE HWY_FLATTEN void multiply(const GemmBlock& given, int64_t top, int64_t end,
                                                Prefetcher prefetcher) {
    const GemmBlock block = given;  // Stores could otherwise change it, for all that the compiler knows.
    const int64_t length = Bytes::row_words(block.taps, block.k);
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    for (; top < end; top += rows, prefetcher.next += words * prefetcher.bytes_per_step) {
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([](Ints* sums, int)
                            HWY_ATTR { WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = hn::Zero(ints); });
      const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + top * length;
      const auto term = [&](int row, int, int64_t word) { return a[word * rows + row]; };
      add_words<AsSmallBytes>(tile, term, static_cast<const int32_t*>(block.b), block.ldb, words, prefetcher);
      tile.write(block, top);
    }
  }

  template <int vectors = panel_vectors>
  static void run(const GemmBlock& given) {
    if constexpr (vectors > 1) {
      if (given.n <= (vectors - 1) * lanes) return run<vectors - 1>(given);
    }
    const GemmBlock block = after_count(given);
    const int32_t count = *reinterpret_cast<const int32_t*>(given.packed_a);
    if (count < 0) return Halves::run<vectors>(block);
    const int64_t whole = block.m / mr * mr;
    multiply<mr, vectors>(block, 0, whole,
                          spread_prefetch(block, whole / mr * block.taps * divide_up(block.k, word_bytes)));
    if (whole < block.m) multiply<1, vectors>(block, whole, block.m, spread_prefetch(block, 0));

    // What spills into the next row is zero, as are the panel's columns there.
    const auto* outliers = reinterpret_cast<const Outlier*>(reinterpret_cast<const int32_t*>(block.packed_a) +
                                                            block.m * Bytes::row_words(block.taps, block.k));
    for (const auto [row, word, halves] : std::span(outliers, count)) {
      int32_t* c = static_cast<int32_t*>(block.c) + row * block.ldc;
      const int32_t* b = static_cast<const int32_t*>(block.b) + word * block.ldb;
      WEFT_UNROLL for (int64_t at = 0; at < vectors * lanes; at += lanes) hn::StoreU(
          AsSmallBytes::add(hn::LoadU(ints, c + at), {hn::Set(ints, halves)}, {hn::LoadU(ints, b + at)}), ints, c + at);
    }
  }
};

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
