// Contractions of quantised tensors, rewritten as exact contractions of uint8 by int8.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// contract(int32(a) - p, int32(b) - q) -> contract(a, b) in int32 - q * sum(a) - p * sum(b - q), where a and b are
// bytes of either sign, and the zero points do not vary along the reduced loops. What was padded with 0 is padded with
// p. A depthwise filter becomes b - q, as int16.
extern const ir::Rule contract_bytes;

// int8(bytes - 128). A tensor that is computed as uint8 and given through this is stored only once, if it is read by
// contractions, which take uint8, and by integer arithmetic, after the next rule.
ir::Value as_signed(ir::Value bytes);
// int32(as_signed(x)) -> int32(x) - 128. It must follow contract_bytes.
extern const ir::Rule widen_unsigned;

// contract(dequantize(a), dequantize(b)) -> float32(the same contraction of their integers) * both scales, where those
// do not vary along the reduced loops. The sums are exact, and so round less than the formula's.
extern const ir::Rule contract_dequantized;

// The bytes and the scalar zero point, both of `type`, of an int32 that is their difference and may have been moved
// since. Nothing if it is not, or if the zero point varies.
std::pair<ir::Value, ir::Value> as_centred_bytes(ir::Value value, DataType type);

}  // namespace weft::passes
