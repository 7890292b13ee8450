#ifdef __aarch64__
#define HWY_BASELINE_TARGETS HWY_NEON
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/table-inl.h"

constinit const weft::cpu::Kernels weft::cpu::neon_kernels = HWY_NAMESPACE::make_table();
#endif
