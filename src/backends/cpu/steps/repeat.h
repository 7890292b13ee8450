// Enlarging an image by whole factors, to its nearest elements, in one pass.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// Each of the result's sizes is a multiple of the source's.
Step repeat_step(const Place& result, const Place& source);

}  // namespace weft::cpu
