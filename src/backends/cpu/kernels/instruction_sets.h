// The table of each instruction set. All but the portable one exist only on their own architecture.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

extern const MatrixUnit amx_unit;
extern const Kernels avx512_kernels;
extern const Kernels avx2_kernels;
extern const Kernels neon_kernels;
extern const Kernels portable_kernels;

bool has_dot_product();  // On aarch64.

}  // namespace weft::cpu
