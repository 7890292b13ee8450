// Softmax, normalisation and rope, on rows that are contiguous in the operand and the result.
#pragma once

#include "backends/cpu/steps/step.h"
#include "ops/attention.h"

namespace weft::cpu {

// Along the last axis.
Step softmax_step(const Place& result, const Place& input, bool gives_logarithm);

// Over the last `count` axes. `scale` and `bias` have those alone and are dense, or are absent. Unless it
// `centres`, the mean is taken to be 0, which is RMS norm.
Step normalization_step(const Place& result, const Place& input, const Place& scale, const Place& bias, int count,
                        double epsilon, bool centres);

// As ops::Moments, of an input in any layout.
Step moments_step(const Place& result, const Place& input);

// The rows of the cosines and sines are contiguous too.
Step rope_step(const Place& result, const Place& input, const Place& cosines, const Place& sines,
               const ops::Rope& rope);

}  // namespace weft::cpu
