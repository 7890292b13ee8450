// Packing a product's constant weights, once for all traces.
#pragma once

#include "backends/cpu/plan_builder.h"
#include "backends/cpu/steps/sums.h"

namespace weft::cpu {

// Packs them for Winograd's patches of `side` or, if that is 0, for a plain product. Their place in `sums` then steps
// only from matrix to matrix. False if they are not constants.
bool pack_weights(PlanBuilder& builder, Sums& sums, int side);

}  // namespace weft::cpu
