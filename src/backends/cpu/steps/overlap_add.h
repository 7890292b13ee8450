// The step of ops::OverlapAdd, for float32.
#pragma once

#include "backends/cpu/steps/step.h"
#include "ops/overlap_add.h"

namespace weft::cpu {

// The layout that the result must have: its spatial axes are innermost, but for channels that are so in the terms.
Order overlap_add_order(const Place& terms, const ops::OverlapAdd& op);

Step overlap_add_step(const Place& result, const Place& terms, const ops::OverlapAdd& op);

}  // namespace weft::cpu
