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
// With few queries, as in decoding, the keys and values are read where they lie, and the heads that share them are the
// rows of one block.
#pragma once

#include "backends/cpu/steps/step.h"
#include "ops/attention.h"

namespace weft::cpu {

// `places` are the result and then the operator's operands. Rows of the result and of the queries are contiguous.
Step attention_step(std::vector<Place> places, const ops::Attention& attention, const Kernels& kernels);

}  // namespace weft::cpu
