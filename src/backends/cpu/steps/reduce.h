// A formula combined over some of its axes. The order of combination depends on the sizes and layouts alone, and the
// error of a sum grows with the logarithm of its length.
#pragma once

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/step.h"
#include "ir/primitives.h"

namespace weft::cpu {

// The formula's leading axes are the result's, and the others are reduced. `order` is the best for visiting them all.
Step reduce_step(const Place& result, const Formula& formula, ir::Combiner combiner, const Order& order,
                 const Kernels& kernels);

}  // namespace weft::cpu
