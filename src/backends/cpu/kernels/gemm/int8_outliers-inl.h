// An exact gemm from AVX2's product of bytes, which is a fifth faster than int16 but saturates.
//
// a0*b0 + a1*b1 fits int16 for any weights if a0 + a1 <= 256. After a ReLU or its kin nearly all pairs are that small,
// since a tensor's scale is set by its largest element. Around a zero point near 128, the same goes for
// (a0 - 128)(b0 + 128) + (a1 - 128)(b1 + 128) and |a0 + a1 - 256| <= 128.
//
// The few words of A that have a larger pair are outliers: each leaves half of every byte in its place, and the other
// halves go into a list, which is multiplied afterwards. A block with many outliers in both forms is packed for
// AsHalves instead. The sums are the same in all three.
#pragma once

#include <bit>

#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// In each int16, the saturated sum of two products of an unsigned byte and a signed one.
HWY_INLINE Ints multiply_pairs(Ints a, Ints b) {
  return Ints{_mm256_maddubs_epi16(a.raw, b.raw)};  // NOLINT(portability-simd-intrinsics): Highway 1.0.3 lacks it.
}
HWY_INLINE Ints add_pairs(Ints pairs) { return dot_halves(pairs, hn::Set(ints, 0x00010001)); }

// A Form of int8_emulation-inl.h, for words that are no outliers.
template <bool is_centred>
struct AsSmallBytes {
  static constexpr int parts = 1;
  using Word = std::array<Ints, parts>;
  using Term = std::conditional_t<is_centred, int8_t, uint8_t>;

  static HWY_INLINE Word pack(Ints words) {
    return {is_centred ? hn::Xor(words, hn::Set(ints, static_cast<int32_t>(0x80808080))) : words};
  }
  static HWY_INLINE Ints own_term(const Word& a) { return add(hn::Zero(ints), a, {hn::Zero(ints)}); }
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    return sums + add_pairs(is_centred ? multiply_pairs(pack(b[0])[0], a[0]) : multiply_pairs(a[0], b[0]));
  }

  // A bit for each packed word that has too large a pair.
  static HWY_INLINE uint32_t find_outliers(Ints words) {
    const Ints ones = hn::Set(ints, 0x01010101);
    const auto pairs = hn::BitCast(halves, is_centred ? multiply_pairs(ones, words) : multiply_pairs(words, ones));
    const auto is_large = hn::Gt(hn::Abs(pairs), hn::Set(halves, is_centred ? 128 : 256));
    uint8_t bits = 0;
    hn::StoreMaskBits(ints, hn::Ne(hn::BitCast(ints, hn::VecFromMask(halves, is_large)), hn::Zero(ints)), &bits);
    return bits;
  }

  // Takes half of each term from the word, and gives those halves.
  static HWY_INLINE int32_t halve(int32_t& word) {
    auto terms = std::bit_cast<std::array<Term, word_bytes>>(word);
    std::array<Term, word_bytes> taken{};
    WEFT_UNROLL for (int at = 0; at < word_bytes; ++at) {
      taken[at] = static_cast<Term>(terms[at] >> 1);
      terms[at] = static_cast<Term>(terms[at] - taken[at]);
    }
    word = std::bit_cast<int32_t>(terms);
    return std::bit_cast<int32_t>(taken);
  }
};

// The rows are packed as EmulatedInt8 has them, and the list of outliers follows them.
template <bool is_centred>
class SmallByteGemm {
 public:
  // Gives the count of outliers, or -1 as soon as they are more than a word in 16, beyond which they save nothing.
  static HWY_NOINLINE HWY_FLATTEN int32_t pack_a(const GemmBlock& given) {
    const GemmBlock block = given;
    const int64_t length = Packing::row_words(block.taps, block.k);
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    auto* packed = reinterpret_cast<int32_t*>(block.packed_a);
    auto* outliers = reinterpret_cast<Outlier*>(packed + block.m * length);
    int32_t count = 0;
    const auto split = [&]<int rows>(int64_t top) HWY_ATTR {
      // The first few rows may have more than their share.
      const int64_t most = std::min(top + 16, block.m) * words / 16;
      int32_t* tile = packed + top * length;
      const auto take = [&](int64_t at, Ints x) HWY_ATTR {
        for (uint32_t found = Form::find_outliers(x); found != 0; found &= found - 1) {
          if (count >= most) return false;
          const int64_t index = at + std::countr_zero(found);
          outliers[count++] = {static_cast<int32_t>(top + index % rows), static_cast<int32_t>(index / rows),
                               Form::halve(tile[index])};
        }
        return true;
      };
      int64_t at = 0;
      for (; at + lanes <= rows * words; at += lanes) {
        if (!take(at, hn::LoadU(ints, tile + at))) return false;
      }
      return at == rows * words || take(at, hn::MaskedLoad(hn::FirstN(ints, rows * words - at), ints, tile + at));
    };
    int64_t row = 0;
    for (; row + mr <= block.m; row += mr) {
      is_centred ? Packing::pack_tile(block, row, packed + row * length)
                 : Packing::interleave_tile(block, row, packed + row * length);
      if (!split.template operator()<mr>(row)) return -1;
    }
    for (; row < block.m; ++row) {
      Packing::pack_row(block, row, packed + row * length);
      if (!split.template operator()<1>(row)) return -1;
    }
    return count;
  }

  template <int vectors = panel_vectors>
  static void run(const GemmBlock& block, int32_t count) {
    if constexpr (vectors > 1) {
      if (block.n <= (vectors - 1) * lanes) return run<vectors - 1>(block, count);
    }
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    const auto* b = static_cast<const int32_t*>(block.b);
    // (a - 128)(b + 128) is a*b, and 128(a - 128) of the row's own, less 128b.
    Ints columns[vectors];
    WEFT_UNROLL for (Ints& sum : columns) sum = hn::Zero(ints);
    for (int64_t word = 0; is_centred && word < words; ++word) {
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) columns[v] =
          columns[v] + add_pairs(multiply_pairs(hn::Set(ints, static_cast<int32_t>(0x80808080)),
                                                hn::LoadU(ints, b + word * block.ldb + v * lanes)));
    }
    const int64_t whole = block.m / mr * mr;
    multiply<mr>(block, columns, 0, whole, spread_prefetch(block, whole / mr * words));
    if (whole < block.m) multiply<1>(block, columns, whole, block.m, spread_prefetch(block, 0));

    const auto* outliers = reinterpret_cast<const Outlier*>(reinterpret_cast<const int32_t*>(block.packed_a) +
                                                            block.m * Packing::row_words(block.taps, block.k));
    const auto exists = hn::FirstN(ints, block.n - (vectors - 1) * lanes);
    for (const auto [row, word, terms] : std::span(outliers, count)) {
      int32_t* c = static_cast<int32_t*>(block.c) + row * block.ldc;
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
        const Ints products =
            Form::add(hn::Zero(ints), {hn::Set(ints, terms)}, {hn::LoadU(ints, b + word * block.ldb + v * lanes)});
        hn::StoreU(hn::LoadU(ints, c + v * lanes) + (v + 1 < vectors ? products : hn::IfThenElseZero(exists, products)),
                   ints, c + v * lanes);
      }
    }
  }

 private:
  using Form = AsSmallBytes<is_centred>;
  using Packing = EmulatedInt8<Form>;
  static constexpr int mr = Packing::mr;

  struct Outlier {
    int32_t row;
    int32_t word;
    int32_t terms;
  };

  template <int rows, int vectors>
  static HWY_NOINLINE HWY_FLATTEN void multiply(const GemmBlock& given, const Ints (&columns)[vectors], int64_t top,
                                                int64_t end, Prefetcher prefetcher) {
    const GemmBlock block = given;  // Stores could otherwise change it, for all that the compiler knows.
    const int64_t length = Packing::row_words(block.taps, block.k);
    const int64_t words = block.taps * divide_up(block.k, word_bytes);
    for (; top < end; top += rows, prefetcher.next += words * prefetcher.bytes_per_step) {
      const int32_t* a = reinterpret_cast<const int32_t*>(block.packed_a) + top * length;
      WordAccumulators<rows, vectors> tile;
      tile.for_each_row([&](Ints* sums, int row) HWY_ATTR {
        WEFT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] =
            is_centred ? columns[v] - hn::Set(ints, a[rows * (length - 1) + row]) : hn::Zero(ints);
      });
      const auto term = [&](int row, int, int64_t word) { return a[word * rows + row]; };
      add_words<Form>(tile, term, static_cast<const int32_t*>(block.b), block.ldb, words, prefetcher);
      tile.write(block, top);
    }
  }
};

// Gives a kernel for AsHalves the other two forms. Its packed rows start with the count of outliers in each, which is
// -1 unless they have that form.
constexpr GemmKernel with_small_bytes(GemmKernel kernel) {
  using Halves = EmulatedInt8<AsHalves>;
  constexpr int64_t counts_bytes = 2 * word_bytes;
  kernel.packed_bytes = [](const GemmSize& size) {
    return counts_bytes + Halves::row_words(size.taps, size.k) * word_bytes;
  };
  kernel.pack_a = [](const GemmBlock& given) {
    auto* counts = reinterpret_cast<int32_t*>(given.packed_a);
    GemmBlock block = given;
    block.packed_a += counts_bytes;
    counts[0] = SmallByteGemm<false>::pack_a(block);
    counts[1] = counts[0] < 0 ? SmallByteGemm<true>::pack_a(block) : -1;
    if (counts[0] < 0 && counts[1] < 0) Halves::pack_a(block);
  };
  kernel.run = [](const GemmBlock& given) {
    const auto* counts = reinterpret_cast<const int32_t*>(given.packed_a);
    GemmBlock block = given;
    block.packed_a += counts_bytes;
    if (counts[0] >= 0) return SmallByteGemm<false>::run(block, counts[0]);
    counts[1] >= 0 ? SmallByteGemm<true>::run(block, counts[1]) : Halves::run(block);
  };
  return kernel;
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
