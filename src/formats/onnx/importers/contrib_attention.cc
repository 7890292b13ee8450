// ONNX Runtime's attention operators, in the domain com.microsoft.
#include <limits>

#include "formats/onnx/importers/attention.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/matrix.h"
#include "formats/onnx/importers/normalization.h"
#include "formats/onnx/importers/quantized.h"
#include "ops/indexing.h"
#include "ops/normalization.h"

namespace weft::onnx {
namespace {

constexpr double hidden = std::numeric_limits<float>::lowest();

void refuse_unless_zero(Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (call.flag(name)) fail(ErrorKind::unsupported, "{} is not supported, so must be 0", name);
  }
}

Value with_bias(Value scores, Value bias) {
  if (bias) ops::check_stretches({bias, "attention_bias"}, scores.shape());
  return bias ? scores + cast(bias, scores.type()) : scores;
}

// A mask is the keys' lengths; their ends and then their starts; or a number for each key, and perhaps each query.
Value is_unmasked(Value scores, Value mask) {
  const Dim batch = scores.size(0);
  if (mask.rank() == 1 && static_cast<bool>(mask.size(0) == batch)) return is_among_first(scores, mask);
  if (mask.rank() == 1) {
    ops::check_shape({mask, "the mask"}, {2 * batch});
    return both(is_among_first(scores, slice(mask, 0, 0, batch)),
                map(ScalarOp::bit_not, is_among_first(scores, slice(mask, 0, batch, batch))));
  }
  check(mask.rank() == 2 || mask.rank() == 3, "the mask ({}) must have rank 1, 2 or 3", mask.tensor_type());
  const Value spread = reshape(mask, splice(mask.shape(), 1, 0, Shape(4 - mask.rank(), 1)));
  ops::check_stretches({spread, "the mask"}, scores.shape());
  return is_less(0.0, spread);
}

// What Attention, QAttention and MultiHeadAttention do with their heads. The mask and the bias may be absent.
Value attend(Call& call, Value query, Value key, Value value, Value mask, Value bias) {
  Value scores = with_bias(attention_scores(widened(query), widened(key), call.real("scale", 0)), bias);
  const double penalty = call.real("mask_filter_value", -10000);
  if (mask) scores = scores + select(is_unmasked(scores, mask), zeros_like(scores, {}), penalty);
  if (call.flag("unidirectional")) {
    scores = select(is_less(lags(scores, size_value(call.graph(), key.size(2) - query.size(2))), 0.0), hidden, scores);
  }
  return cast(join_heads(weighted_values(attention_weights(scores), widened(value))), query.type());
}

// The queries, keys and values lie side by side in `all`, and the past keys and values are stacked.
Results self_attention(Call& call, Value all, Value mask, Value past, Value bias) {
  refuse_unless_zero(call, {"do_rotary", "past_present_share_buffer"});
  call.ignore("rotary_embedding_dim");
  check(all.rank() == 3, "the input must have rank 3");
  const Shape widths = call.list("qkv_hidden_sizes").value_or(Shape(3, all.size(2) / 3));
  ops::check_list("qkv_hidden_sizes", widths, 3, 1);
  check(widths[0] + widths[1] + widths[2] == all.size(2), "the weights have {} columns, but must have {} side by side",
        all.size(2), widths);
  if (past)
    check(past.rank() == 5 ? past.size(0) == 2 : false, "past ({}) must stack the keys and the values",
          past.tensor_type());
  const auto heads = [&](Dim first, Dim width) {
    return split_heads(slice(all, 2, first, width), call.required<int64_t>("num_heads"));
  };
  const Value key = appended(past ? take(past, 0, 0) : past, heads(widths[0], widths[1]));
  const Value value = appended(past ? take(past, 0, 1) : past, heads(widths[0] + widths[1], widths[2]));
  return {attend(call, heads(0, widths[0]), key, value, mask, bias),
          call.wants_output(1) ? stack({key, value}, 0) : Value()};
}

Results projected_attention(Call& call) {
  const Value all = plus(matrix_product(call.input(0, float_types), call.input(1)), call.optional_input(2));
  return self_attention(call, all, call.optional_input(3, {int32}), call.optional_input(4), call.optional_input(5));
}

Results quantized_attention(Call& call) {
  const Value sums = integer_product(call.input(0), call.optional_input(6), call.input(1), call.optional_input(7));
  const Value scales = call.scalar_input(3, {float32}) * per_column(call.input(4, {float32}), call.input(1));
  return self_attention(call, plus(cast(sums, float32) * scales, call.input(2)), call.optional_input(5, {int32}),
                        call.optional_input(8), {});
}

Results multi_head_attention(Call& call) {
  const Dim count = call.required<int64_t>("num_heads");
  const Value biases = call.optional_input(3);
  if (biases) check(biases.rank() == 1, "bias ({}) must have rank 1", biases.tensor_type());
  const Value query = ranked_input(call, 0, 3, float_types);
  // Keys and values that already are heads have had their bias.
  const auto heads = [&](int position) {
    const Value x = call.input(position, {query.type()});
    if (x.rank() == 4) return x;
    const Dim width = ranked_input(call, position, 3).size(2);
    const Dim first = position * query.size(2);
    if (biases) check(first + width <= biases.size(0), "bias ({}) is too short", biases.tensor_type());
    return split_heads(biases ? plus(x, slice(biases, 0, first, width)) : x, count);
  };
  const Value key = appended(call.optional_input(6), heads(1));
  const Value value = appended(call.optional_input(7), heads(2));
  return {attend(call, heads(0), key, value, call.optional_input(4, {int32}), call.optional_input(5)), key, value};
}

// By the tables of cosines and sines at `position` and after it, at `ids` [batch or 1, position].
Value rotated_by_tables(Call& call, Value heads, int position, Value ids, bool interleaved) {
  const auto angles = [&](int table) {
    return cast(ops::gather(ranked_input(call, table, 2), 0, ids), widened(heads).type());
  };
  return cast(rotated(widened(heads), angles(position), angles(position + 1), interleaved), heads.type());
}

Results contrib_rotary_embedding(Call& call) {
  refuse_unless_zero(call, {"is_packed_batching"});
  if (call.real("scale", 1) != 1) fail(ErrorKind::unsupported, "scale is not supported, so must be 1");
  const Value x = call.input(0, float_types);
  const Dim turned = 2 * ranked_input(call, 2, 2).size(1);
  const int64_t listed = call.integer("rotary_embedding_dim", 0);
  check(Dim(listed) == 0 || turned == listed, "cos_cache must have an entry for each pair of features");
  const int64_t count = call.integer("num_heads", 0);
  const Value heads = x.rank() == 3 ? split_heads(x, count > 0 ? count : x.size(2) / turned) : ranked_input(call, 0, 4);
  Value ids = call.input(1, {int64});
  if (ids.rank() < 2) ids = with_new_axis(positions(call.graph(), heads.size(2)) + call.scalar_input(1), 0);
  const Value y = rotated_by_tables(call, heads, 2, ids, call.flag("interleaved"));
  return x.rank() == 3 ? join_heads(y) : y;
}

// Each head of the queries or keys, normalised if there are weights for that at `position`.
Value normalized_heads(Call& call, Value heads, int position, std::string_view own_epsilon) {
  const double epsilon = call.real(own_epsilon, call.real("qk_norm_epsilon", 1e-6F));
  const Value weights = call.optional_input(position, {heads.type()});
  if (!weights) return heads;
  ops::check_shape({weights, "the norm's weights"}, {heads.size(3)});
  return cast(rms_normalized(widened(heads), 3, epsilon) * widened(weights), heads.type());
}

// A head's sink is the score of one more key, which has no value. `smooth_softmax` is a sink of 0.
Value softmax_with_sinks(Call& call, Value scores) {
  const Value sinks = call.optional_input(11, float_types);
  if (call.integer("smooth_softmax", 0) <= 0 && !sinks) return attention_weights(scores);
  ops::check_shape({sinks, "head_sink"}, {scores.size(1)});
  const Shape shape = splice(scores.shape(), 3, 1, {1});
  const Value column = sinks ? broadcast(cast(sinks, scores.type()), shape, {1}) : zeros_like(scores, shape);
  return slice(attention_weights(ir::concat({scores, column}, 3)), 3, 0, scores.size(3));
}

// Each of the batch has its own length, and its new keys and values go right after those that it has. The cache grows
// to the total length, or else has room to spare.
Results group_query_attention(Call& call) {
  refuse_unless_zero(call, {"qk_output", "sliding_window_cache"});
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  call.ignore("kv_cache_bit_width");  // Only a quantised cache has one.
  const Dim count = call.required<int64_t>("num_heads");
  const Dim shared = call.required<int64_t>("kv_num_heads");
  const Value first = call.input(0, float_types);
  const bool is_packed = !call.optional_input(1);
  const Value all = split_heads(first, is_packed ? count + 2 * shared : count);
  const auto heads = [&](int position) {
    return is_packed ? slice(all, 1, count + (position - 1) * shared, shared)
                     : split_heads(call.input(position, {first.type()}), shared);
  };
  Value query = normalized_heads(call, slice(all, 1, 0, count), 14, "q_norm_epsilon");
  Value key = normalized_heads(call, heads(1), 15, "k_norm_epsilon");
  const Dim total = call.size(6);
  check(total >= query.size(2), "total_sequence_length is {}, but there are {} new tokens", total, query.size(2));
  const Value lasts = flat(cast(call.input(5, {int32}), int64));
  ops::check_shape({lasts, "seqlens_k"}, {query.size(0)});
  // In a first prompt, the shorter of the batch are padded at the end.
  const Value offsets = max(lasts + size_like(lasts, 1 - query.size(2)), 0.0);
  const Value places = with_new_axis(offsets, 1) + positions(call.graph(), query.size(2));
  const Value ids = call.optional_input(9, {int64});
  const bool interleaved = call.flag("rotary_interleaved");
  for (const int table : {7, 8}) call.optional_input(table);  // They mean nothing without do_rotary.
  if (call.flag("do_rotary")) {
    query = rotated_by_tables(call, query, 7, ids ? ids : places, interleaved);
    key = rotated_by_tables(call, key, 7, ids ? ids : places, interleaved);
  }

  const auto updated = [&](int position, Value news) {
    const Value past =
        call.optional_input(position) ? ranked_input(call, position, 4, {news.type()}) : slice(news, 2, 0, 0);
    ops::check_shape({past, "the past"}, splice(news.shape(), 2, 1, {past.size(2)}));
    const Value room =
        pad(past, Shape(4), {0, 0, max(total - past.size(2), 0), 0}, Scalar::from_integer(past.type(), 0));
    return ir::apply(ops::ScatterElements{2}, {room, broadcast(places, news.shape(), {0, 2}), news});
  };
  const Value keys = updated(3, key);
  const Value values = updated(4, heads(2));
  const auto in_use = [&](Value cache) { return widened(slice(cache, 2, 0, total)); };
  const Value capped =
      soft_capped(attention_scores(widened(query), in_use(keys), call.real("scale", 0)), call.real("softcap", 0));
  const Value scores = with_bias(capped, call.optional_input(10));
  const Value lag = lags(scores, offsets);
  const int64_t window = call.integer("local_window_size", -1);
  const Value is_visible = both(call.flag("causal", true) ? is_at_most(0.0, lag) : is_among_first(scores, lasts + 1.0),
                                window >= 0 ? is_less(lag, Scalar::from_integer(int64, window)) : Value());
  const Value weights = softmax_with_sinks(call, select(is_visible, scores, hidden));
  return {cast(join_heads(weighted_values(weights, in_use(values))), first.type()), keys, values};
}

}  // namespace

Family contrib_attention_importers() {
  return {
      {"com.microsoft.Attention", projected_attention},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantized_attention},
      {"com.microsoft.RotaryEmbedding", contrib_rotary_embedding},
  };
}

}  // namespace weft::onnx
