// Depthwise convolution and pooling of float32, with the channels along `column`.
#pragma once

#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// `op` is add or max for pooling, or mul for sums of products with weights that are contiguous along the channels.
Step window_step(const Contraction& contraction, ScalarOp op);

}  // namespace weft::cpu
