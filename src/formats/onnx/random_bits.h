// Random numbers from a counter. Each is a hash of the run, the node and the element's position, so it is an ordinary
// map, and a run needs no state but its number.
#pragma once

#include "ir/build.h"

namespace weft::onnx {

inline Scalar word(uint64_t bits) { return Scalar::from_integer(uint64, static_cast<int64_t>(bits)); }

// Element `position` of the SplitMix64 sequence that begins at `seed`. All are uint64.
inline ir::Value random_bits(ir::MapOperand seed, ir::Value position) {
  const auto folded = [](ir::Value x, int shift) {
    return map(ir::ScalarOp::bit_xor, {x, map(ir::ScalarOp::shift_right, {x, word(shift)})});
  };
  const ir::Value state = seed + (position + word(1)) * word(0x9E3779B97F4A7C15);
  return folded(folded(folded(state, 30) * word(0xBF58476D1CE4E5B9), 27) * word(0x94D049BB133111EB), 31);
}

}  // namespace weft::onnx
