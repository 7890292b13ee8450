// A contraction whose operands the processor multiplies without widening them first.
#pragma once

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::cpu {

// contract(a, b) of uint8 and int8, summed in int32, or of bfloat16, summed in float32.
struct NarrowContract {
  static const ir::Definition definition;
  ir::Contract contract{};
};

// Whether each of two maps reads a NarrowContract. Fused, they could finish only one of the two.
bool finish_different_sums(ir::Value a, ir::Value b);
// Or `outer` widens the bytes that `inner` finishes. Whatever reads them should have the first chance to do that.
bool would_widen_finish(ir::Value outer, ir::Value inner);

// map(reshape(sums), y) -> reshape(map(sums, reshape(y))), so that the map can finish a NarrowContract with groups.
extern const ir::Rule delay_reshapes;

}  // namespace weft::cpu
