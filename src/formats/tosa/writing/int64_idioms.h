// Common ways to compute an index or a whole number in int64 that no interval proves to fit int32, restated so that it
// does.
#pragma once

#include "ir/graph.h"

namespace weft::tosa::emitting {

// Before `legalize`:
//
//   range_check(ids * mask + 1) -> int64(int32(ids) * int32(mask) + 1)
//     An index that its format checks is small, or the model is in error. So its low 32 bits are all of it, and those
//     of a sum or a product follow from those of its operands.
//   float(int64(x)) -> x, rounded towards 0
void avoid_int64(ir::Graph& graph);

// After `legalize`: min(x + 1, 7) -> min(x, 6) + 1, and likewise max, so that a value is clamped before it is added to.
void clamp_before_offsets(ir::Graph& graph);

}  // namespace weft::tosa::emitting
