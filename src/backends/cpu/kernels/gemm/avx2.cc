// The gemm kernels for AVX2.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;

constexpr std::array kernels =
    float_kernels_and("avx2", feature::avx2, emulated_int8_gemm<AsHalves>("avx2", feature::avx2),
                      int8_depthwise<multiply_add_bytes>("avx2", feature::avx2));
constinit const GemmKernels avx2_gemm = kernels;

}  // namespace weft::cpu
#endif
