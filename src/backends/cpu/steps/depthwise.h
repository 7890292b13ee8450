// Depthwise 3x3 convolutions of a channels-last image, at a stride of 1 or 2. They are the common kind.
#pragma once

#include "backends/cpu/steps/contraction.h"
#include "ir/loop_roles.h"

namespace weft::cpu {

// It is as for window_step(), and has no residual. The two windows have the same stride.
Step depthwise_3x3_step(const Contraction& contraction, const ir::Window& down, const ir::Window& across);

}  // namespace weft::cpu
