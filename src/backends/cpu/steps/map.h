// A formula at every position of a tensor.
#pragma once

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/step.h"

namespace weft::cpu {

Step map_step(const Place& result, const Formula& formula, const Kernels& kernels);

}  // namespace weft::cpu
