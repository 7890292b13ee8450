// The gemm kernels for AVX2.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"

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

constexpr std::array kernels = with_int8_activations<DotOfNibbles>(
    float_kernels_and("avx2", feature::avx2, emulated_int8_gemm<AsHalves>("avx2", feature::avx2),
                      int8_depthwise<multiply_add_bytes>("avx2", feature::avx2)),
    "avx2", feature::avx2);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::avx2_gemm = HWY_NAMESPACE::kernels;
#endif
