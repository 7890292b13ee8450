// ONNX Runtime's attention operators, in the domain com.microsoft.
#include <limits>

#include "formats/onnx/importers/attention.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/normalization.h"
#include "formats/onnx/importers/quantized.h"
#include "formats/onnx/importers/shared.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

constexpr double hidden = std::numeric_limits<float>::lowest();

void refuse_unless_zero(Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (call.flag(name)) fail(ErrorKind::unsupported, "{} is not supported, so must be 0", name);
  }
}

// ONNX Runtime takes any other number for false, where ONNX's own operators take it for true.
bool strict_flag(Call& call, std::string_view name, bool otherwise = false) {
  const int64_t given = call.integer(name, otherwise ? 1 : 0);
  check(given == 0 || given == 1, "{} is {}, but must be 0 or 1", name, given);
  return given == 1;
}

void add_bias(ops::Scores& scores, Value bias) {
  if (!bias) return;
  ops::check_stretches({bias, "attention_bias"}, scores.shape());
  scores.apply(ScalarOp::add, cast(bias, scores.type()));
}

// A mask is the keys' lengths, perhaps with offsets after them that only serve a GPU; their ends and then their starts;
// or a number for each key, and perhaps each query.
Value is_unmasked(Call& call, const ops::Scores& scores, Value mask) {
  const Dim batch = scores.size(0);
  const auto is_before = [&](Dim first) {
    return is_among_first(scores, in_range(call, "length", slice(mask, 0, first, batch), 0, scores.size(3)));
  };
  if (mask.rank() == 1 && static_cast<bool>(mask.size(0) == batch || mask.size(0) == 3 * batch + 2))
    return is_before(0);
  if (mask.rank() == 1) {
    ops::check_shape({mask, "the mask"}, {2 * batch});
    return both(is_before(0), map(ScalarOp::bit_not, is_before(batch)));
  }
  check(mask.rank() == 2 || mask.rank() == 3, "the mask ({}) must have rank 1, 2 or 3", mask.tensor_type());
  const Value spread = reshape(mask, splice(mask.shape(), 1, 0, Shape(4 - mask.rank(), 1)));
  ops::check_stretches({spread, "the mask"}, scores.shape());
  // One column stands in for no mask, whatever it holds.
  const Condition is_dummy = mask.rank() == 2 ? mask.size(1) == 1 : false;
  return is_less(0.0, max(spread, size_like(spread, is_dummy.as_dim())));
}

// What Attention, QAttention and MultiHeadAttention do with their heads. The first `past_length` keys are from
// earlier runs. The mask and the bias may be absent.
Value attend(Call& call, Value query, Value key, Value value, Dim past_length, Value mask, Value bias) {
  ops::Scores scores = scaled_scores(call, widened(query), widened(key));
  add_bias(scores, bias);
  const double penalty = call.real("mask_filter_value", -10000);
  if (mask)
    scores.apply(ScalarOp::add, select(is_unmasked(call, scores, mask), zeros_like(widened(query), {}), penalty));
  if (strict_flag(call, "unidirectional")) {
    // The first query stands at the first new key, however many follow that, and the last sees them all.
    const Value queries = along(positions(call.graph(), query.size(2)), 2, 4);
    const Value is_last = is_equal(queries, size_like(queries, query.size(2) - 1));
    const Value is_past = is_in_window(scores, size_value(call.graph(), past_length), -1, 0);
    scores.mask(map(ScalarOp::bit_or, {is_past, is_last}), hidden);
  }
  return cast(join_heads(scores.attend(widened(value))), query.type());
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
  return {attend(call, heads(0, widths[0]), key, value, past ? past.size(3) : 0, mask, bias),
          call.wants_output(1) ? stack({key, value}, 0) : Value()};
}

Results projected_attention(Call& call) {
  const Value all = plus(numpy_matmul(call.input(0, float_types), call.input(1)), call.optional_input(2));
  return self_attention(call, all, call.optional_input(3, {int32}), call.optional_input(4), call.optional_input(5));
}

Results quantized_attention(Call& call) {
  const Value sums =
      integer_matmul(call.input(0), optional_scalar_input(call, 6), call.input(1), call.optional_input(7));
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
  const Value past = call.optional_input(6);
  const Value key = appended(past, heads(1));
  const Value value = appended(call.optional_input(7), heads(2));
  const Value mask = call.optional_input(4, {int32});
  return {attend(call, heads(0), key, value, past ? past.size(2) : 0, mask, call.optional_input(5)), key, value};
}

// [batch or 1, position]
Value position_ids(Call& call, int position, Value heads) {
  const Value ids = ranked_input(call, position, 2, {int64});
  check((ids.size(0) == heads.size(0) || ids.size(0) == 1) && ids.size(1) == heads.size(2),
        "position_ids ({}) must have the shape {}", ids.tensor_type(), Shape{heads.size(0), heads.size(2)});
  return ids;
}

// `ids`, which must lie within the tables of cosines and sines at `position` and after it.
Value within_tables(Call& call, int position, Value ids) {
  const Dim rows = min(ranked_input(call, position, 2).size(0), ranked_input(call, position + 1, 2).size(0));
  return in_range(call, "position", ids, 0, rows - 1);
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
  const Value ids = call.input(1, {int64}).rank() < 2
                        ? with_new_axis(positions(call.graph(), heads.size(2)) + call.scalar_input(1), 0)
                        : position_ids(call, 1, heads);
  const Value y = rotated_by_tables(call, heads, 2, within_tables(call, 2, ids), strict_flag(call, "interleaved"));
  return x.rank() == 3 ? join_heads(y) : y;
}

// Each head of the queries or keys, normalised if there are weights for that at `position`.
Value normalized_heads(Call& call, Value heads, int position, std::string_view own_epsilon) {
  const double epsilon = call.real(own_epsilon, call.real("qk_norm_epsilon", 1e-6F));
  const Value weights = call.optional_input(position, {heads.type()});
  if (!weights) return heads;
  ops::check_shape({weights, "the norm's weights"}, {heads.size(3)});
  return cast(rms_normalized(widened(heads), 3, epsilon, widened(weights)), heads.type());
}

// One for each head, or none. `smooth_softmax` is a sink of 0.
Value sinks_of(Call& call, const ops::Scores& scores) {
  const Value sinks = call.optional_input(11, float_types);
  const bool is_smooth = call.integer("smooth_softmax", -1) != -1 && strict_flag(call, "smooth_softmax");
  ops::check_shape({sinks, "head_sink"}, {scores.size(1)});
  const Shape rows = splice(scores.shape(), 3, 1, {});
  if (sinks) return broadcast(cast(sinks, scores.type()), rows, {1});
  return is_smooth ? fill(call.graph(), Scalar::from_real(scores.type(), 0), rows) : Value();
}

// The whole batch of a first prompt counts on from the first of its position_ids, and the others are not read.
Value rotary_positions(Call& call, Value query, Dim total) {
  const Value ids = position_ids(call, 9, query);
  const Value first = reduce(Combiner::sum, slice(flat(ids), 0, 0, min(product(ids.shape()), 1)), {0});
  const Value is_first_prompt = cast(size_value(call.graph(), (total == query.size(2)).as_dim()), boolean);
  return select(is_first_prompt, first + positions(call.graph(), query.size(2)), ids);
}

// Which keys each query sees, if the first query of each of the batch is at `offsets` and its last key at `lasts`.
void limit_keys(Call& call, ops::Scores& scores, Value offsets, Value lasts) {
  const bool is_causal = strict_flag(call, "causal", true);
  const int64_t window = call.integer("local_window_size", -1);
  check(window != 0, "local_window_size is 0, so no query would see a key");
  check(is_causal || window < 0, "local_window_size is {}, but must be -1 unless the attention is causal", window);
  limit_to_window(scores, lasts + 1.0, offsets, window > 0 ? window - 1 : -1, is_causal ? 0 : -1);
}

// Each of the batch has its own length, and its new keys and values go right after those that it has. The cache grows
// to the total length, or else has room to spare. A layer that reads another's cache brings no new keys and values.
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
  const Dim added = key.size(2);
  check(added == query.size(2) || added == 0, "there are {} new keys, but must be {} or none", added, query.size(2));
  // Only a first prompt may be padded, so in any other run each sequence has at least the new tokens.
  const Dim least = select(total == query.size(2), min(total - 1, 0), query.size(2) - 1);
  const Value lasts = flat(cast(in_range(call, "seqlens_k", call.input(5, {int32}), least, total - 1), int64));
  ops::check_shape({lasts, "seqlens_k"}, {query.size(0)});
  // In a first prompt, the shorter of the batch are padded at the end. The upper bound keeps the places distinct even
  // in a run that fails.
  const Value offsets =
      min(max(lasts + size_like(lasts, 1 - query.size(2)), 0.0), size_like(lasts, total - query.size(2)));
  const Value places = with_new_axis(offsets, 1) + positions(call.graph(), query.size(2));
  const bool interleaved = strict_flag(call, "rotary_interleaved");
  for (const int position : {7, 8, 9}) call.optional_input(position);  // They mean nothing without do_rotary.
  if (strict_flag(call, "do_rotary")) {
    const Value ids = within_tables(call, 7, call.optional_input(9) ? rotary_positions(call, query, total) : places);
    query = rotated_by_tables(call, query, 7, ids, interleaved);
    key = rotated_by_tables(call, key, 7, slice(ids, 1, 0, added), interleaved);
  }

  const auto updated = [&](int position, Value news) {
    const Value past =
        call.optional_input(position) ? ranked_input(call, position, 4, {news.type()}) : slice(news, 2, 0, 0);
    ops::check_shape({news, "the new heads"}, {query.size(0), shared, added, news.size(3)});
    ops::check_shape({past, "the past"}, splice(news.shape(), 2, 1, {past.size(2)}));
    check(total <= past.size(2) + added, "total_sequence_length is {}, but there are only {} past and {} new keys",
          total, past.size(2), added);
    const Value room =
        pad(past, Shape(4), {0, 0, max(total - past.size(2), 0), 0}, Scalar::from_integer(past.type(), 0));
    return ir::apply(ops::ScatterElements{2, true},
                     {room, broadcast(slice(places, 1, 0, added), news.shape(), {0, 2}), news});
  };
  const Value keys = updated(3, key);
  const Value values = updated(4, heads(2));
  const auto in_use = [&](Value cache) { return widened(slice(cache, 2, 0, total)); };
  ops::Scores scores = scaled_scores(call, widened(query), in_use(keys));
  scores.soft_cap(call.real("softcap", 0));
  add_bias(scores, call.optional_input(10));
  limit_keys(call, scores, offsets, lasts);
  return {cast(join_heads(scores.attend(in_use(values), sinks_of(call, scores))), first.type()), keys, values};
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
