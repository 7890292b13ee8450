// Raising operators from the arithmetic that exporters write for them: gelu.cc, normalization.cc and rope.cc. Softmax
// and RMS norm then round differently, so neither is raised directly before a discontinuity.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// x * (erf(x / sqrt(2)) + 1) * 0.5 -> gelu(x), in float32, with the factors in any order. It looks at operators, and
// so comes before they are lowered.
extern const ir::Rule raise_gelu;

// Along the last axis, as is the next: e / sum(e), where e = exp(x - max(x))  ->  softmax(x).  Also softmax(x - max(x))
// -> softmax(x).
extern const ir::Rule raise_softmax;

// x / sqrt(mean(x * x) + epsilon) -> rms_norm(x), also as a product with the reciprocal, or with the power -0.5.
// A scale for each feature after it joins the operator.
extern const ir::Rule raise_rms_norm;

// Rotary position embeddings, raised from the two ways in which models write them. With x and y the two halves of the
// features z, or its even and odd ones:
//
//   z * cos + join(-y, x) * sin                   ->  rope(z, cos, sin), with an entry for each feature
//   join(x * cos - y * sin, y * cos + x * sin)    ->  rope(z, cos, sin), with an entry for each pair
//
// The operator rounds as they do.
extern const ir::Rule raise_rope;

}  // namespace weft::passes
