// The gemms of bytes for AVX-VNNI: AVX-512's dot product of bytes on AVX2's registers, as in Alder Lake and Zen 5.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/byte_gemv-inl.h"
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// Without {vex} it would be assembled as AVX-512's instruction of the same name.
HWY_INLINE Ints dot_int8(Ints sums, Ints a, Ints b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
  return sums;
}
HWY_INLINE Ints dot_int16(Ints sums, Ints a, Ints b) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
  return sums;
}

constexpr CpuFeatures needed = feature::avx2 | feature::avx_vnni;
constexpr std::array kernels = with_int8_activations<UnsignedDot<dot_int8>>(
    std::array{int8_gemm_or_halves<dot_int8, dot_int16>("avx_vnni", needed),
               ByteGemv<dot_int8>::kernel("avx_vnni", needed)},
    "avx_vnni", needed);

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::avx_vnni_gemm = HWY_NAMESPACE::kernels;
#endif
