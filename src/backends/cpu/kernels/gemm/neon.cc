// The gemm kernels for Arm's NEON, and for its extensions: the dot product, i8mm and bf16.
#ifdef __aarch64__
#define HWY_BASELINE_TARGETS HWY_NEON
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"
#include "backends/cpu/kernels/gemm/matrix_product-inl.h"
#include "backends/cpu/kernels/gemm/rounded_bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// The compiler is not told of these instructions, or it might use them in kernels that run without.
HWY_INLINE Ints dot_signed(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}
// `a` is two rows of eight bytes, `b` two columns of eight, and the sums two rows of two.
HWY_INLINE Ints multiply_signed(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+i8mm\n smmla %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}
// Unsigned `a` by signed `b`.
HWY_INLINE Ints dot_mixed(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+i8mm\n usdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}
HWY_INLINE Ints multiply_mixed(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+i8mm\n usmmla %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}
// A matrix product gives the bits of two dot products in turn, so a sum does not depend on which of the two took it.
HWY_INLINE Ints dot_bfloat16(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+bf16\n bfdot %0.4s, %1.8h, %2.8h" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}
HWY_INLINE Ints multiply_bfloat16(Ints sums, Ints a, Ints b) {
  asm(".arch armv8.2-a+crypto+bf16\n bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
  return sums;
}

// Each byte of A less 128, for the dot product of signed bytes.
struct AsSigned {
  static constexpr int parts = 1;
  using Word = std::array<Ints, parts>;

  static HWY_INLINE Word pack(Ints words) { return {hn::Xor(words, hn::Set(ints, static_cast<int32_t>(0x80808080)))}; }
  static HWY_INLINE Ints own_term(const Word&) { return hn::Zero(ints); }
  static HWY_INLINE Word factor(Ints words) { return {words}; }
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) { return dot_signed(sums, a[0], b[0]); }
};

struct SignedDot {
  static constexpr CodeRange range = CodeRange::signed_bytes;
  static constexpr double cycles = 5.5;

  static HWY_INLINE Ints add(Ints sums, Ints codes, Ints terms) { return dot_signed(sums, codes, terms); }
};

// The Method of i8mm, which takes two rows and two words at a time.
struct ByPairs {
  static constexpr CodeRange range = CodeRange::signed_bytes;
  static constexpr double cycles = 3.75;
  static constexpr int mr = 6;

  // Both words of columns 0 and 1, and then of columns 2 and 3.
  static HWY_INLINE void arrange(Ints& even, Ints& odd) {
    const Ints left = hn::InterleaveLower(ints, even, odd);
    odd = hn::InterleaveUpper(ints, even, odd);
    even = left;
  }

  template <int rows, int vectors, class Codes>
  static HWY_INLINE void multiply(const Span* const (&spans)[rows], const Codes& codes, int64_t words,
                                  Ints (&products)[rows][vectors]) {
    constexpr int pairs = (rows + 1) / 2;
    Ints sums[pairs][2 * vectors];
    WEFT_UNROLL for (auto& pair : sums) { WEFT_UNROLL for (Ints& sum : pair) sum = hn::Zero(ints); }
#pragma GCC unroll 1
    for (int64_t word = 0; word < words; word += 2) {
      Ints terms[pairs];
      WEFT_UNROLL for (int pair = 0; pair < pairs; ++pair) {
        const Span* second = spans[std::min(2 * pair + 1, rows - 1)];
        terms[pair] = load_pair_of_rows(&spans[2 * pair]->words[word], &second->words[word]);
      }
      WEFT_UNROLL for (int at = 0; at < 2 * vectors; ++at) {
        const Ints columns = codes.at(0, word + at % 2, at / 2);
        WEFT_UNROLL for (int pair = 0; pair < pairs; ++pair) sums[pair][at] =
            multiply_signed(sums[pair][at], terms[pair], columns);
      }
    }
    part_pairs_of_rows(sums, products);
  }
};

constexpr CpuFeatures with_dot = feature::neon | feature::neon_dot;
constexpr CpuFeatures with_i8mm = feature::neon | feature::neon_i8mm;
constexpr CpuFeatures with_bf16 = feature::neon | feature::neon_bf16;
constexpr std::array kernels = with_int8_activations<SignedDot>(
    float_kernels_and(
        "neon", feature::neon,
        MatrixProduct<multiply_mixed, dot_mixed, uint8_t>::in_place_of(int8_gemm<dot_mixed>("neon_i8mm", with_i8mm)),
        MatrixProduct<multiply_bfloat16, dot_bfloat16, uint16_t>::in_place_of(
            bf16_gemm<dot_bfloat16>("neon_bf16", with_bf16)),
        RoundedToBfloat16<dot_bfloat16>::kernel("neon_bf16", with_bf16),
        emulated_int8_gemm<AsSigned>("neon_dot", with_dot), int8_gemm_in_halves("neon", feature::neon),
        int8_depthwise("neon", feature::neon), Int8Activations<ByPairs, 4>::gemm("neon_i8mm", with_i8mm),
        Int8Activations<ByPairs, 8>::gemm("neon_i8mm", with_i8mm)),
    "neon_dot", with_dot);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::neon_gemm = HWY_NAMESPACE::kernels;
#endif
