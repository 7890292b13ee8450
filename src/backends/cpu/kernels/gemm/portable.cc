// The gemm kernels for any processor, a lane at a time.
#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr GemmKernel gemm = float_gemm("portable", 0);
constexpr std::array kernels{gemm,
                             float_gemv<float32>(gemm),
                             float_dots(gemm),
                             float_gemv<float16>(gemm),
                             float_gemv<bfloat16>(gemm),
                             WeightOnly<8>::gemv(gemm),
                             WeightOnly<4>::gemv(gemm),
                             emulated_int8_gemm<AsHalves>("portable", 0),
                             int8_depthwise<multiply_add_bytes>("portable", 0)};

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::portable_gemm = HWY_NAMESPACE::kernels;
