#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/gemm/bf16x3-inl.h"
#include "backends/cpu/kernels/instruction_sets.h"

namespace weft::cpu {
using namespace HWY_NAMESPACE;

constinit const MatrixUnit amx_unit{.claim = claim_unit,
                                    .release = release_unit,
                                    .gather = gather_rows,
                                    .bytes = multiply_gathered<uint8>,
                                    .bfloat16 = multiply_gathered<bfloat16>,
                                    .exact = split_kernels<3>(),
                                    .rounded = split_kernels<1>()};

}  // namespace weft::cpu
#endif
