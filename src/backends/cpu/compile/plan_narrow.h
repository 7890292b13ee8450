// Chooses the layouts of a NarrowContract, and packs its weights.
#pragma once

#include "backends/cpu/compile/placement.h"

namespace weft::cpu {

// Gives the place of `finished`, which is either `sums` itself or a map of it whose other operands have places.
Place plan_narrow_contract(Placement& places, ir::Value sums, ir::Value finished, const Choices& choices);

}  // namespace weft::cpu
