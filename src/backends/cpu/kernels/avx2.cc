#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/table-inl.h"

constinit const weft::cpu::Kernels weft::cpu::avx2_kernels = HWY_NAMESPACE::make_table();
#endif
