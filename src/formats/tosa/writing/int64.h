// int64 arithmetic for TOSA, whose widest integer is int32.
//
// An int64 input has an int32 port, and so that range. From there an interval bounds each value, and the file holds it
// in one of three ways:
//
// - What fits int32 is an int32.
// - What may not fit is saturated to int32. That is enough to move it, clamp it, compare it with a smaller number, or
//   use it as an index.
// - Sums below 2^46, and their products and quotients by small numbers, are also kept exactly, as high * 2^16 + low in
//   two int32s. So the running total of an attention mask, less 1, is a right position whatever the mask holds.
//
// Any other use of a value that may not fit is refused, and so is such an output.
#pragma once

#include <string>

#include "ir/graph.h"

namespace weft::tosa::emitting {

// Stands for a node that cannot be done in int32, and has the label of the one that is to blame.
struct Overflow {
  static const ir::Definition definition;
  std::string reason;
  ir::TensorType result;
};

// Before `legalize`. Nothing bounds a float that is cast to int64, such as the logarithm in T5's table of relative
// positions. So where that is a constant, it and the integers that follow from it are computed here, however large.
void fold_casts_to_int64(ir::Graph& graph);

// After `legalize`. Leaves only int64 operations that are right when done in int32, and an Overflow for each other.
void fit_into_int32(ir::Graph& graph);

// Common ways to compute an index or a whole number in int64 that no interval proves to fit int32, rewritten so that it
// does.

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
