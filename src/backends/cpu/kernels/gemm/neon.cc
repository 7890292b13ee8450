// The gemm kernels for Arm's NEON, and for its dot product.
#ifdef __aarch64__
#define HWY_BASELINE_TARGETS HWY_NEON
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/int8_emulation-inl.h"
#include "backends/cpu/kernels/gemm/weight_only-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// Each byte of A less 128, for the dot product of signed bytes.
struct AsSigned {
  static constexpr int parts = 1;
  static constexpr int mr = 6;
  using Word = std::array<Ints, parts>;

  static constexpr uint32_t pack(uint32_t word, int) { return word ^ 0x80808080; }
  static uint32_t own_term(uint32_t) { return 0; }
  static HWY_INLINE Word factor(Ints words) { return {words}; }
  // The compiler is not told of this instruction, or it might use it in kernels that run without.
  static HWY_INLINE Ints add(Ints sums, const Word& a, const Word& b) {
    asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a[0].raw), "w"(b[0].raw));
    return sums;
  }
};

constexpr std::array kernels = float_kernels_and(
    "neon", feature::neon, emulated_int8_gemm<AsSigned>("neon_dot", feature::neon | feature::neon_dot),
    emulated_int8_gemm<AsHalves>("neon", feature::neon), int8_depthwise<multiply_add_bytes>("neon", feature::neon));

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const weft::cpu::GemmKernels weft::cpu::neon_gemm = HWY_NAMESPACE::kernels;
#endif
