// The gemm kernels for any processor, a lane at a time.
#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/gemm/int8_activations-inl.h"
#include "backends/cpu/kernels/gemm/int8_depthwise-inl.h"
#include "backends/cpu/kernels/gemm/integer_winograd-inl.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;
namespace {

struct DotOfBytes {
  static constexpr CodeRange range = CodeRange::unsigned_bytes;
  static constexpr double cycles = 32;

  static Ints add(Ints sums, Ints codes, Ints terms) {
    const auto product = [&](int shift) {
      return (codes.raw >> shift & 0xFF) * static_cast<int8_t>(terms.raw >> shift);
    };
    return sums + hn::Set(ints, product(0) + product(8) + product(16) + product(24));
  }
};

constexpr std::array kernels = with_int8_activations<DotOfBytes>(
    float_kernels_and("portable", 0, int8_gemm_in_halves("portable", 0), int8_depthwise("portable", 0)), "portable", 0);

}  // namespace

constinit const GemmKernels portable_gemm = kernels;

}  // namespace weft::cpu
