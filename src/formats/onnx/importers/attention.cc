// Attention, and rotary positions.
#include "formats/onnx/importers/attention.h"

#include <cmath>
#include <limits>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tracer.h"
#include "ops/normalization.h"
#include "ops/slicing.h"

namespace weft::onnx {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Value heads_input(Call& call, int position, std::string_view count) {
  const Value x = call.input(position, float_types);
  check(x.rank() == call.input(0).rank() && (x.rank() == 3 || x.rank() == 4),
        "Q, K and V must all have rank 3 or all rank 4");
  call.ignore(count);
  return x.rank() == 3 ? split_heads(x, call.required<int64_t>(count)) : x;
}

// What is added to the scores: the mask, and minus infinity wherever a key is hidden. Nothing if none can be, or if
// the ranges of keys that it gives the scores say it all.
Value attention_bias(Call& call, ops::Scores& scores, Dim past_length) {
  Value mask = call.optional_input(3);
  Value is_visible;
  if (mask) {
    check(mask.rank() >= 1, "attn_mask must have an axis for the keys");
    const Shape none(mask.rank());
    const Dim missing = max(scores.size(3) - mask.shape().back(), 0);
    if (mask.type() != boolean) mask = cast(mask, scores.type());
    if (missing > 0) mask = pad(mask, none, splice(none, mask.rank() - 1, 1, {missing}), Scalar::lowest(mask.type()));
    ops::check_stretches({mask, "attn_mask"}, scores.shape());
    if (mask.type() == boolean) is_visible = std::exchange(mask, {});
  }
  Value offset = size_value(call.graph(), past_length);
  const int64_t behind = call.integer("left_window_size", -1);
  const int64_t window_ahead = call.integer("right_window_size", -1);
  const int64_t ahead = call.flag("is_causal") ? 0 : window_ahead;
  if (call.optional_input(6, {int64})) {
    const Value counts = in_range(call, "length", call.input(6), 0, scores.size(3));
    offset = counts - size_like(counts, scores.size(2));
    limit_to_window(scores, counts, offset, behind, ahead);
    if (!mask && !is_visible && !call.wants_output(3)) return {};
    is_visible = both(is_visible, is_among_first(scores, counts));
  }
  is_visible = both(is_visible, is_in_window(scores, offset, behind, ahead, mask ? mask : is_visible));
  if (!is_visible) return mask;
  return select(is_visible, mask ? mask : fill(call.graph(), Scalar::from_real(scores.type(), 0), {}), -infinity);
}

Results attention(Call& call) {
  const Value query = heads_input(call, 0, "q_num_heads");
  const Value past_key = call.optional_input(4);
  const Value key = appended(past_key, heads_input(call, 1, "kv_num_heads"));
  const Value value = appended(call.optional_input(5), heads_input(call, 2, "kv_num_heads"));
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  check(stage >= 0 && stage <= 3, "qk_matmul_output_mode is {}, but must be from 0 to 3", stage);
  Value shown;
  ops::Scores scores = scaled_scores(call, widened(query), widened(key));
  const auto offer = [&](int64_t reached) {
    if (stage == reached && call.wants_output(3)) shown = scores.stored();
  };
  offer(0);
  scores.soft_cap(call.real("softcap", 0));
  offer(1);
  const Dim past_length = past_key ? past_key.size(2) : 0;
  const Value bias = attention_bias(call, scores, past_length);
  if (bias) scores.apply(ScalarOp::add, bias);
  offer(2);
  if (type_attribute(call, "softmax_precision", float32) == float64) scores.cast(float64);
  offer(3);

  // A query that sees no key gives zeros. A window alone hides none from a query that is among the keys.
  const bool may_miss_window =
      call.integer("left_window_size", -1) >= 0 && !same(past_length + query.size(2), key.size(2));
  const bool may_be_blind = call.optional_input(3) || call.optional_input(6) || may_miss_window;
  const auto unless_blind = [&](Value rows) {
    if (!may_be_blind || !bias) return rows;
    const int keys = bias.rank() - 1;
    return select(with_new_axis(is_equal(reduce(Combiner::max, bias, {keys}), -infinity), keys), 0.0, rows);
  };
  const Value y = unless_blind(scores.attend(cast(value, widened(query).type())));
  if (shown && stage == 3) shown = unless_blind(ir::apply(ops::Softmax{3}, {shown}));
  return {cast(call.input(0).rank() == 3 ? join_heads(y) : y, query.type()), key, value,
          shown ? cast(shown, query.type()) : shown};
}

// Its two bodies may do anything, so it is spelt out, and an engine raises it if they are element-wise.
Results flex_attention(Call& call) {
  const auto heads = [&](int position) { return widened(ranked_input(call, position, 4, float_types)); };
  const auto modified = [&](std::string_view name, Value x) {
    const std::optional<Subnetwork> body = call.attribute<Subnetwork>(name);
    if (!body) return x;
    const Value y = call.tracer().trace(**body, {&x, 1}, call.captures(**body))[0];
    check(y.type() == x.type() ? equal(y.shape(), x.shape()) : false, "{} turns {} into {}", name, x.tensor_type(),
          y.tensor_type());
    return y;
  };
  const Value scores = scaled_scores(call, heads(0), heads(1)).stored();
  const Value stated = cast(scores, type_attribute(call, "softmax_precision", scores.type()));
  const Value weights = modified("prob_mod", ir::apply(ops::Softmax{3}, {modified("score_mod", stated)}));
  return cast(ops::grouped_matmul(cast(weights, scores.type()), heads(2)), call.input(0).type());
}

Results rotary_embedding(Call& call) {
  const Value x = call.input(0, float_types);
  call.ignore("num_heads");
  const Value heads = x.rank() == 3 ? split_heads(x, call.required<int64_t>("num_heads")) : ranked_input(call, 0, 4);
  const Value ids = call.optional_input(3, {int64});
  const int64_t listed = call.integer("rotary_embedding_dim", 0);
  const auto table = [&](int position) {
    const Value all = ranked_input(call, position, ids ? 2 : 3, {x.type()});
    check(all.shape().back() == (listed > 0 ? listed : heads.size(3)) / 2,
          "input {} ({}) must have an entry for each pair of features", position, all.tensor_type());
    return widened(ids ? ops::gather(all, 0, in_range(call, "position", ids, 0, all.size(0) - 1)) : all);
  };
  const Value y = rotated(widened(heads), table(1), table(2), call.flag("interleaved"));
  return cast(x.rank() == 3 ? join_heads(y) : y, x.type());
}

Value per_batch_entry(Value numbers, const ops::Scores& scores) {
  if (numbers.rank() > 0) ops::check_shape({numbers, "the list of lengths"}, {scores.size(0)});
  return cast(numbers.rank() > 0 ? along(numbers, 0, 4) : numbers, int64);
}

// No tensor is so long, and a larger number could overflow.
Scalar reach(int64_t places) { return Scalar::from_integer(int64, std::min(places, int64_t{1} << 62)); }

}  // namespace

Value split_heads(Value x, Dim heads) {
  check(x.rank() == 3 ? heads > 0 && x.size(2) % max(heads, 1) == 0 : false,
        "{} must have rank 3, and divide into {} heads", x.tensor_type(), heads);
  return transpose(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {0, 2, 1, 3});
}

Value join_heads(Value heads) {
  return reshape(transpose(heads, {0, 2, 1, 3}), {heads.size(0), heads.size(2), heads.size(1) * heads.size(3)});
}

Value appended(Value past, Value heads) { return past ? ir::apply(ops::Concat{2}, {past, heads}) : heads; }

ops::Scores scaled_scores(Call& call, Value query, Value key) {
  const double scale = call.real("scale", 0);
  ops::Scores scores(query, key);
  scores.apply(ScalarOp::mul, scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(query.size(3).force())));
  return scores;
}

Value is_among_first(const ops::Scores& scores, Value counts) {
  return is_less(positions(scores.graph(), scores.size(3)), per_batch_entry(counts, scores));
}

Value is_in_window(const ops::Scores& scores, Value offset, int64_t behind, int64_t ahead, Value mask) {
  const Value queries = along(positions(scores.graph(), scores.size(2)), 2, 4) + per_batch_entry(offset, scores);
  Value keys = positions(scores.graph(), scores.size(3));
  if (mask) keys = broadcast(keys, *ir::broadcast_shapes(keys.shape(), mask.shape()));
  return both(behind >= 0 ? is_at_most(queries - reach(behind), keys) : Value(),
              ahead >= 0 ? is_at_most(keys, ahead > 0 ? queries + reach(ahead) : queries) : Value());
}

void limit_to_window(ops::Scores& scores, Value counts, Value offset, int64_t behind, int64_t ahead) {
  const auto for_queries = [&](Value numbers) { return along(flat(per_batch_entry(numbers, scores)), 0, 3); };
  const auto queries = [&] { return positions(scores.graph(), scores.size(2)) + for_queries(offset); };
  const Value ends = for_queries(counts);
  scores.limit_keys(behind >= 0 ? queries() - reach(behind) : Value(),
                    ahead >= 0 ? min(ends, queries() + reach(ahead) + 1.0) : ends);
}

Value rotated(Value heads, Value cosines, Value sines, bool interleaved) {
  check(cosines.rank() == 3 ? 2 * cosines.size(2) <= heads.size(3) : false, "the angles ({}) do not fit the heads ({})",
        cosines.tensor_type(), heads.tensor_type());
  const Dim pairs = cosines.size(2);
  ops::check_stretches({cosines, "the cosines"}, {heads.size(0), heads.size(2), pairs});
  ops::check_shape({sines, "the sines"}, cosines.shape());
  const auto for_each_head = [&](Value table) {
    return broadcast(table, splice(heads.shape(), 3, 1, {pairs}), {0, 2, 3});
  };
  return ir::apply(ops::Rope{interleaved}, {heads, for_each_head(cosines), for_each_head(sines)});
}

Family attention_importers() {
  return {{"Attention", attention},
          {"RotaryEmbedding", rotary_embedding},
          {"ai.onnx.preview.FlexAttention", flex_attention}};
}

}  // namespace weft::onnx
