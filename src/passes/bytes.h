// Keeping quantised tensors as bytes. A file spells every operator between a dequantisation and a quantisation, and an
// engine that took it at its word would store, pool and copy four times as much.
//
// These rules go together with fusion that stops at each quantisation, and none of them changes a result. They leave
// maps from bytes to bytes, which then join the epilogues before them.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// Tries each of these, where a dequantisation has one scale and zero point:
//
//   map(dequantize(x), y)            ->  map(x, y)                even if the dequantisation has other readers
//   slice(dequantize(x))             ->  dequantize(slice(x))     and so for transposes, reshapes and gathers
//   quantize(concat(a, b) + bias)    ->  concat(quantize(a + bias), quantize(b + bias))
//   quantize(pad(dequantize(x)))     ->  pad(quantize(dequantize(x)))
//   quantize(max_pool(dequantize(x)))  ->  quantize(dequantize(max_pool(x)))
//   quantize(dequantize(x))          ->  x                        if that holds for all 256 values
extern const ir::Rule keep_bytes;

// Reasons for fuse_maps_unless(), beside those of epilogues.h. The first is for the rule above: `inner` quantises.
bool crosses_quantization(ir::Value outer, ir::Value inner);
// Afterwards: `inner` quantises, and the two together would be neither one table nor one requantisation of sums.
bool spoils_quantization(ir::Value outer, ir::Value inner);

}  // namespace weft::passes
