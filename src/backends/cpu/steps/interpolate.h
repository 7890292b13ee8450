// Linear interpolation of float32 along one axis, in one pass.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// `below`, `above` (int64, inside the axis) and `weights` are dense, with an element for each position of the result.
Step interpolation_step(const Place& result, const Place& source, int axis, const Place& below, const Place& above,
                        const Place& weights);

}  // namespace weft::cpu
