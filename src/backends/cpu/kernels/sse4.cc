#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_SSE4
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES  // The first processors with SSE4 lack them.
#include "backends/cpu/kernels/table-inl.h"

constinit const weft::cpu::Kernels weft::cpu::sse4_kernels = HWY_NAMESPACE::make_table();
#endif
