// Softmax and normalisation, each as one step that passes over a row three times. Their results are left to the caller.
#pragma once

#include <optional>

#include "backends/gpu/step.h"
#include "ops/normalization.h"

namespace weft::gpu {

Step softmax_step(const ops::Softmax& op, const Formula& input);
Step normalization_step(const ops::LayerNormalization& op, const Formula& input, const std::optional<Formula>& scale,
                        const std::optional<Formula>& bias);

}  // namespace weft::gpu
