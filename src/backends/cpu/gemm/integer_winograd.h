// 3x3 convolution of bytes by Winograd's method. Unlike that of float32 it is exact (kernels/gemm/integer_winograd.h),
// so it needs no checks, and serves under any precision.
#pragma once

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/gemm/winograd.h"

namespace weft::cpu {

// For each panel, a matrix of int16 for each point. The kernel must have a `winograd`.
int64_t integer_winograd_bytes(const GemmKernel& kernel, const FilterLayout& layout);
void pack_integer_winograd(const Frame& frame, const GemmKernel& kernel, const int8_t* filters,
                           const FilterLayout& layout, int16_t* packed);

// The weights are the result of pack_integer_winograd(), and the image is contiguous along the input channels.
Step integer_winograd_step(const Gemm& gemm, const WinogradPlan& plan);

}  // namespace weft::cpu
