// The gemm kernels for AVX-512, and for its extensions VNNI and BF16.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/byte_gemv-inl.h"
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"
#include "backends/cpu/kernels/gemm/narrow-inl.h"
#include "backends/cpu/kernels/gemm/paired-inl.h"
#include "backends/cpu/kernels/gemm/rounded_bf16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// The compiler is not told of these instructions, or it might use them in kernels that run without.
HWY_INLINE Ints dot_int8(Ints sums, Ints a, Ints b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}
HWY_INLINE Ints dot_int16(Ints sums, Ints a, Ints b) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}
HWY_INLINE Ints dot_bfloat16(Ints sums, Ints a, Ints b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}

constexpr std::array others =
    float_kernels_and("avx512", feature::avx512, PairedGemm::kernel(float_gemm("avx512", feature::avx512)),
                      NarrowGemm::kernel(float_gemm("avx512", feature::avx512)),
                      int8_gemm_or_halves<dot_int8, dot_int16>("avx512_vnni", feature::avx512 | feature::avx512_vnni),
                      ByteGemv<dot_int8>::kernel("avx512_vnni", feature::avx512 | feature::avx512_vnni),
                      int8_depthwise<dot_int16>("avx512_vnni", feature::avx512 | feature::avx512_vnni),
                      int8_depthwise("avx512", feature::avx512),
                      bf16_gemm<dot_bfloat16>("avx512_bf16", feature::avx512 | feature::avx512_bf16),
                      RoundedToBfloat16<dot_bfloat16>::kernel("avx512_bf16", feature::avx512 | feature::avx512_bf16));
constexpr std::array kernels =
    with_int8_activations<UnsignedDot<dot_int8>>(others, "avx512_vnni", feature::avx512 | feature::avx512_vnni);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::avx512_gemm = HWY_NAMESPACE::kernels;
#endif
