// What the importers of attention operators share. Heads are [batch, head, position, feature], and scores
// [batch, head, query, key]; both are float32 or float64.
#pragma once

#include "formats/onnx/call.h"
#include "ops/attention.h"

namespace weft::onnx {

// From [batch, position, heads * feature], and back.
Value split_heads(Value x, Dim heads);
Value join_heads(Value heads);
// `past`, which may be absent, and then `heads`.
Value appended(Value past, Value heads);

// Times the attribute `scale`, whose default is one over the root of the number of features.
ops::Scores scaled_scores(Call& call, Value query, Value key);

// Masks, which broadcast to the scores. `offset` and `counts` are scalars, or have an entry for each of the batch.
//
// Whether each key is among the first `counts`.
Value is_among_first(const ops::Scores& scores, Value counts);
// Whether each key is at most `behind` places before each query and `ahead` after it, if the first query stands at
// `offset` among the keys. A negative number is no bound, and without any the result is absent. It takes the shape
// of the `mask` that it will join, if there is one, so that the two fuse and neither is stored.
Value is_in_window(const ops::Scores& scores, Value offset, int64_t behind, int64_t ahead, Value mask = {});
// Both of those, as the operator's ranges of keys: what no query sees is then never read, and costs nothing.
void limit_to_window(ops::Scores& scores, Value counts, Value offset, int64_t behind, int64_t ahead);

// Turns pairs among the first features of each head by angles [batch or 1, position, pair]. A pair is two neighbours,
// or else the same feature of each half.
Value rotated(Value heads, Value cosines, Value sines, bool interleaved);

}  // namespace weft::onnx
