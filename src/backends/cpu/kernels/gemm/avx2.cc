// The gemm kernels for AVX2.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/byte_gemv-inl.h"
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"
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

// uint8 by int8. Apart, neither the top bits of `a` nor the rest can saturate a pair of products.
HWY_INLINE Ints dot_in_two_parts(Ints sums, Ints a, Ints b) {
  // NOLINTBEGIN(portability-simd-intrinsics): Highway 1.0.3 lacks them.
  const auto product = [&](Ints part) HWY_ATTR {
    return Ints{_mm256_madd_epi16(_mm256_maddubs_epi16(part.raw, b.raw), _mm256_set1_epi16(1))};
  };
  // NOLINTEND(portability-simd-intrinsics)
  const Ints low_bits = hn::Set(ints, 0x7F7F7F7F);
  return sums + (product(hn::And(low_bits, a)) + product(hn::AndNot(low_bits, a)));
}

constexpr std::array kernels = with_int8_activations<DotOfNibbles>(
    float_kernels_and("avx2", feature::avx2, PairedGemm::kernel(float_gemm("avx2", feature::avx2)),
                      int8_gemm_in_halves("avx2", feature::avx2),
                      ByteGemv<dot_in_two_parts>::kernel("avx2", feature::avx2), int8_depthwise("avx2", feature::avx2)),
    "avx2", feature::avx2);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::avx2_gemm = HWY_NAMESPACE::kernels;
#endif
