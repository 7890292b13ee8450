// The running combination along an axis.
#pragma once

#include "backends/cpu/steps/step.h"
#include "ir/primitives.h"

namespace weft::cpu {

Step scan_step(const Place& result, const Place& input, const ir::Scan& scan);

}  // namespace weft::cpu
