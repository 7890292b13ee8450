#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC
#include "backends/cpu/kernels/table-inl.h"

constinit const weft::cpu::Kernels weft::cpu::avx512_kernels = HWY_NAMESPACE::make_table();
#endif
