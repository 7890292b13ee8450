// Rewrites that leave the element-wise work after each contraction as one short map, which an engine then runs as that
// contraction's epilogue.
#pragma once

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

// Null unless `value` is a contraction that gemm kernels take: of float32, of mixed precision, or weight-only.
const ir::Contract* as_gemm(ir::Value value);

// reshape(value, shape), if a broadcast can stay one: each run of axes that vary, or that repeat, must become whole
// axes. A bias [1, C, 1, 1] over [N, C, H, W] becomes [1, G, C/G, 1, 1] over [N, G, C/G, H, W].
ir::Value reshape_broadcast(ir::Value value, const ir::Shape& shape);

// map(reshape(sums), y) -> reshape(map(sums, y reshaped)). A convolution with groups ends in such a reshape.
extern const ir::Rule delay_reshapes;

// Merges the constants that scale and shift a contraction's columns, so that a batch normalisation costs nothing:
//
//   ((sums + bias) - mean) * k + beta  ->  sums * k + ((bias - mean) * k + beta)
//
// It sees maps of one operation, and so comes before they are fused. Like the next rule, it changes a rounding only
// where the result has no ir::Sensitivity.
extern const ir::Rule fold_scales;

// sums / number -> sums * (1 / number), which adds one rounding to the many of the sum.
extern const ir::Rule invert_divisors;

// Reasons for fuse_maps_unless(). A map can be the epilogue of only one contraction, so two that each read one stay
// apart.
bool joins_two_epilogues(ir::Value outer, ir::Value inner);
// That, or `inner` quantises sums and `outer` widens the bytes again. The contraction that reads them should have the
// first chance to take `outer`.
bool widens_epilogue(ir::Value outer, ir::Value inner);

}  // namespace weft::passes
