// Attention, raised from a matmul, a softmax and a matmul in a lowered graph that has kept its softmax.
//
// No spelling of a scale, a mask or a soft cap is listed here: whatever maps lie between the first matmul and the
// softmax become the operator's modifier, and round as they did. Also understood are
//
//   reshapes that regroup the heads         [batch * heads, Q, K] <-> [batch, heads, Q, K]
//   keys and values repeated for each head  reshape(broadcast(k)), which is not copied
//   a sink                                  slice(softmax(concat(scores, sink)))
//   a guard against NaN                     where(isnan(w), 0, w)
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// With `may_round`, scales of the queries and keys move to the scores, a divisor of the scores becomes a factor, and
// weights that the graph casts to a narrow float stay float32.
ir::Rule raise_attention(bool may_round);

// Gives any attention its keys and values as they are stored, without what would copy them: a cast from a narrow
// float, a repetition of heads and, with `may_round`, a scale of the keys.
//
//   attention(q, repeat(float32(k16)) * c, float32(v16)) {x0}  ->  attention(q, k16, v16) {mul(x0, c)}
ir::Rule read_caches_in_place(bool may_round);

}  // namespace weft::passes
