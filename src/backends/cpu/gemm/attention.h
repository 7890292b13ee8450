// Attention in tiles, with an online softmax, as in FlashAttention. No more than one tile of scores exists at a time.
//
//   for each head, and block of up to 96 queries                 shared among threads
//     for each tile of up to 256 keys
//       S = Q * K^T                                              the gemm's micro-kernel
//       S = modifier(S)                                          steps/score_modifier.h
//       P = the tile's weights, among all keys so far            and O shrinks to its share
//       O += P * V                                               the same micro-kernel
//
// A tile is skipped only where that changes nothing: its values are finite, and bounds on its queries, keys and masks
// show that all its weights underflow to 0. So a row that is masked throughout, or a NaN behind a mask, gives what the
// spelt-out graph gives.
//
// With few queries, as in decoding, the heads that share keys and values are the rows of one block, and read them where
// they lie (kernels/thin_product-inl.h). That leaves few blocks, so a long run of keys is cut into chunks, each with an
// online softmax of its own, as in Flash-Decoding. The chunks, and the order in which they are joined, depend only on
// the sizes and the ranges of keys, and so the result does not depend on the threads.
#pragma once

#include "backends/cpu/steps/step.h"
#include "ops/attention.h"
#include "weft/precision.h"

namespace weft::cpu {

// `places` are the result and then the operator's operands. Rows of the result and of the queries are contiguous.
Step attention_step(std::vector<Place> places, const ops::Attention& attention, const Kernels& kernels,
                    Precision precision);

}  // namespace weft::cpu
