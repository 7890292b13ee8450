// Matrix products and convolutions of float32.
#pragma once

#include "backends/cpu/gemm/split_product.h"
#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// With this few columns, vectors run along the reduced loops if the weights are dense there.
inline constexpr int64_t few_columns = 4;

// If `is_packed`, the weights are the result of pack_panels(), and their place says only where each matrix starts.
Step gemm_step(const Contraction& sums, bool is_packed, Splitting splitting);

}  // namespace weft::cpu
