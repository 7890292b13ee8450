// The steps that all attention operators share. Heads are [batch, head, position, feature], and scores
// [batch, head, query, key]; both are float32 or float64.
#pragma once

#include "formats/onnx/call.h"

namespace weft::onnx {

// From [batch, position, heads * feature], and back.
Value split_heads(Value x, Dim heads);
Value join_heads(Value heads);
// `past`, which may be absent, and then `heads`.
Value appended(Value past, Value heads);

// Adjacent heads of the query share a head of the keys and values if there are fewer of those. A scale of 0 stands for
// one over the root of the number of features.
Value attention_scores(Value query, Value key, double scale);
Value attention_weights(Value scores);
Value weighted_values(Value weights, Value value);
// cap * tanh(scores / cap), unless the cap is 0.
Value soft_capped(Value scores, double cap);

// int64: how far each key lies before each query, if the first query is at `offset` among the keys. That is a scalar or
// has an entry for each of the batch. The result broadcasts to the scores.
Value lags(Value scores, Value offset);
// Whether each key is among the first `counts` of its batch entry.
Value is_among_first(Value scores, Value counts);

// Turns pairs among the first features of each head by angles [batch or 1, position, pair]. A pair is two neighbours,
// or else the same feature of each half.
Value rotated(Value heads, Value cosines, Value sines, bool interleaved);

}  // namespace weft::onnx
