// Shortening a passage that quantises. All that scales, shifts and bounds a sum between two roundings becomes one
// stage, so a result within a rounding error of a tie may fall on its other side.
#pragma once

#include "backends/cpu/steps/epilogue.h"

namespace weft::cpu {

// The passage as it is, unless it ends in bytes.
PassagePlan merge_scales(const PassagePlan& exact);

}  // namespace weft::cpu
