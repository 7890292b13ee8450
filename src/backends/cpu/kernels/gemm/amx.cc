// The gemm kernels for Intel's AMX.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/amx_int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/bf16x3-inl.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;

constexpr std::array kernels{split_gemm<3>(),          split_gemm<1>(),
                             AmxGemm<uint8>::kernel(), AmxGemm<bfloat16>::kernel(),
                             BySpanTiles::kernel<4>(), BySpanTiles::kernel<8>()};
constinit const GemmKernels amx_gemm = kernels;

}  // namespace weft::cpu
#endif
