// Softmax and RMS norm along the last axis, raised from the arithmetic that exporters write for them. Both then round
// differently, so neither is raised directly before a discontinuity.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// e / sum(e), where e = exp(x - max(x))  ->  softmax(x).  Also softmax(x - max(x)) -> softmax(x).
extern const ir::Rule raise_softmax;

// x / sqrt(mean(x * x) + epsilon) -> rms_norm(x), also as a product with the reciprocal, or with the power -0.5.
// A scale for each feature after it joins the operator.
extern const ir::Rule raise_rms_norm;

}  // namespace weft::passes
