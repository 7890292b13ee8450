#define HWY_COMPILE_ONLY_SCALAR
#include "backends/cpu/kernels/table-inl.h"

constinit const weft::cpu::Kernels weft::cpu::portable_kernels = HWY_NAMESPACE::make_table();
