// Softmax and normalisation, of rows that are contiguous in the operand and the result.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// Along the last axis.
Step softmax_step(const Place& result, const Place& input);

// Over the last `count` axes. `scale` and `bias` have those alone and are dense, or are absent.
Step normalization_step(const Place& result, const Place& input, const Place& scale, const Place& bias, int count,
                        double epsilon);

}  // namespace weft::cpu
