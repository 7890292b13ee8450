// The gemm kernels for any processor, a lane at a time.
#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;

constexpr std::array kernels = float_kernels_and("portable", 0, emulated_int8_gemm<AsHalves>("portable", 0),
                                                 int8_depthwise<multiply_add_bytes>("portable", 0));
constinit const GemmKernels portable_gemm = kernels;

}  // namespace weft::cpu
