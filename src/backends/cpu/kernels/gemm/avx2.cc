// The gemm kernels for AVX2.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/byte_gemv-inl.h"
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/int8_outliers-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"
#include "backends/cpu/kernels/gemm/narrow-inl.h"
#include "backends/cpu/kernels/gemm/paired-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// A lane's sums are two of int16. With bytes those would saturate, but a span of nibbles gives each at most
// 16 * 15 * 127 = 30,480. They are in assembly so that the compiler keeps their order, and so its registers.
struct DotOfNibbles {
  static constexpr CodeRange range = CodeRange::nibbles;
  static constexpr double cycles = 6.8;

  static HWY_INLINE Ints start(Ints codes, Ints terms) {
    Ints pairs;
    asm volatile("vpmaddubsw %2, %1, %0" : "=x"(pairs.raw) : "x"(codes.raw), "x"(terms.raw));
    return pairs;
  }
  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints terms) {
    asm volatile("vpaddw %1, %0, %0" : "+x"(sums.raw) : "x"(start(codes, terms).raw));
    return sums;
  }
  template <int16_t weight>
  static HWY_INLINE Ints finish(Ints sums) {
    using Halves [[gnu::vector_size(32)]] = int16_t;
    static constexpr Halves weights = Halves{} + weight;
    asm volatile("vpmaddwd %1, %0, %0" : "+x"(sums.raw) : "m"(weights));
    return sums;
  }
};

// The Method for one row by 8-bit codes, which is better off taking its terms apart than each code: term = 16 * high +
// low, where both are at most 8 in magnitude. A span then gives each int16 at most 16 * 8 * 255 = 32,640.
struct BySplitTerms {
  static constexpr CodeRange range = CodeRange::unsigned_bytes;
  static constexpr double cycles = 13;

  static HWY_INLINE void split(Span span, Span* parts) {
    const hn::ScalableTag<int8_t> bytes;
    const auto terms = hn::BitCast(bytes, hn::LoadU(ints, span.words.data()));
    const auto low = hn::ShiftRight<4>(hn::ShiftLeft<4>(terms));
    const auto high = hn::ShiftRight<4>(terms) - hn::BroadcastSignBit(low);
    parts[0] = span;
    hn::StoreU(hn::BitCast(ints, low), ints, parts[0].words.data());
    hn::StoreU(hn::BitCast(ints, high), ints, parts[1].words.data());
  }

  template <int vectors, class Codes>
  static HWY_INLINE void multiply(const Span* const (&spans)[1], const Codes& codes, int64_t words,
                                  Ints (&products)[1][vectors]) {
    const Span* parts = spans[0];
    asm volatile("" : "+r"(parts));  // Or the panels share their terms, for which there are no registers.
    Ints sums[2][vectors];
    const auto add_word = [&](int word) HWY_ATTR {
      Ints terms[2];
      WEFT_UNROLL for (int part = 0; part < 2; ++part) terms[part] = hn::Set(ints, parts[part].words[word]);
      WEFT_UNROLL for (int v = 0; v < vectors; ++v) {
        Ints four = codes.at(0, word, v);
        asm volatile("" : "+x"(four.raw));  // Or it is loaded twice.
        WEFT_UNROLL for (int part = 0; part < 2; ++part) sums[part][v] =
            word == 0 ? DotOfNibbles::start(four, terms[part]) : DotOfNibbles::add(sums[part][v], four, terms[part]);
      }
    };
    WEFT_UNROLL for (int word = 0; word < Span::most_words / 2; ++word) add_word(word);
    if (HWY_LIKELY(words == Span::most_words)) {
      WEFT_UNROLL for (int word = Span::most_words / 2; word < Span::most_words; ++word) add_word(word);
    }
    WEFT_UNROLL for (int v = 0; v < vectors; ++v) products[0][v] =
        DotOfNibbles::finish<1>(sums[0][v]) + DotOfNibbles::finish<16>(sums[1][v]);
  }
};

// uint8 by int8. Apart, neither the top bits of `a` nor the rest can saturate a pair of products.
HWY_INLINE Ints dot_in_two_parts(Ints sums, Ints a, Ints b) {
  const auto product = [&](Ints part) HWY_ATTR { return add_pairs(multiply_pairs(part, b)); };
  const Ints low_bits = hn::Set(ints, 0x7F7F7F7F);
  return sums + (product(hn::And(low_bits, a)) + product(hn::AndNot(low_bits, a)));
}

constexpr std::array kernels = with_int8_activations<DotOfNibbles, BySplitTerms>(
    float_kernels_and("avx2", feature::avx2, PairedGemm::kernel(float_gemm("avx2", feature::avx2)),
                      NarrowGemm::kernel(float_gemm("avx2", feature::avx2)),
                      with_small_bytes(int8_gemm_in_halves("avx2", feature::avx2)),
                      ByteGemv<dot_in_two_parts>::kernel("avx2", feature::avx2), int8_depthwise("avx2", feature::avx2)),
    "avx2", feature::avx2);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::avx2_gemm = HWY_NAMESPACE::kernels;
#endif
