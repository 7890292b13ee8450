// The gemm kernels for any processor, a lane at a time.
#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr std::array kernels = float_kernels_and("portable", 0, emulated_int8_gemm<AsHalves>("portable", 0),
                                                 int8_depthwise<multiply_add_bytes>("portable", 0));

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::portable_gemm = HWY_NAMESPACE::kernels;
