// The gemm kernels for x86 without AVX2: Atoms, older Celerons, and virtual machines of the level x86-64-v2.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_SSE4
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;
namespace {

constexpr std::array kernels = float_kernels_and("sse4", feature::sse4, int8_gemm_in_halves("sse4", feature::sse4),
                                                 int8_depthwise("sse4", feature::sse4));

}  // namespace

constinit const GemmKernels sse4_gemm = kernels;

}  // namespace weft::cpu
#endif
