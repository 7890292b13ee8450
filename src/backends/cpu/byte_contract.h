// Contractions of quantised tensors, restated as what the processor does quickly.
#pragma once

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::cpu {

// contract(a, b) of uint8 and int8, summed in int32.
struct ByteContract {
  static const ir::Definition definition;
  ir::Contract contract{};
};

// contract(int32(a) - p, int32(b) - q) -> byte_contract(a, b) - q * sum(a) - p * sum(b - q), where a and b are bytes
// of either sign, and the zero points do not vary along the reduced loops. What was padded with 0 is padded with p.
extern const ir::Rule contract_bytes;

// map(reshape(sums), y) -> reshape(map(sums, reshape(y))), so that the map can finish a ByteContract with groups.
extern const ir::Rule delay_reshapes;

}  // namespace weft::cpu
