// Depthwise convolution and pooling of a float32 image whose channels, the loop `column`, are contiguous.
#pragma once

#include "backends/cpu/steps/contraction.h"
#include "ir/loop_roles.h"

namespace weft::cpu {

// `op` is add or max for pooling, or mul for a convolution, whose weights are contiguous along the channels.
Step window_step(const Contraction& contraction, ScalarOp op);

// The common convolution, with one stride of 1 or 2 each way, and no residual in its epilogue's head.
Step depthwise_3x3_step(const Contraction& contraction, const ir::Window& down, const ir::Window& across);

}  // namespace weft::cpu
