// Operators that take a state from the run before, and give the next.
#include <cmath>
#include <limits>

#include "base/limits.h"
#include "formats/onnx/importers/attention.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/scan.h"
#include "ops/convolution.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

Results tensor_scatter(Call& call) {
  const Value cache = call.input(0);
  const Value update = ranked_input(call, 1, cache.rank(), {cache.type()});
  const int axis = resolve_axis(call.integer("axis", -2), cache.rank());
  check(axis > 0, "axis 0 is the batch, so cannot be the sequence");
  ops::check_shape({update, "update"}, splice(cache.shape(), axis, 1, {min(update.size(axis), cache.size(axis))}));
  const Value starts = call.optional_input(2, {int64});
  ops::check_shape({starts, "write_indices"}, {cache.size(0)});
  Value places = along(positions(call.graph(), update.size(axis)), axis, cache.rank());
  const bool wraps = call.choice("mode", {"linear", "circular"}) == "circular";
  // The whole update must fit behind its start.
  const Dim last_start =
      wraps ? std::numeric_limits<int64_t>::max() - max_elements : cache.size(axis) - update.size(axis);
  if (starts) {  // Clamped, so that the places are distinct even in a run that fails.
    const Value checked = in_range(call, "write index", starts, 0, last_start);
    places = places + along(min(max(checked, 0.0), size_like(checked, last_start)), 0, cache.rank());
  }
  if (wraps) places = map(ScalarOp::rem, {places, size_like(places, cache.size(axis))});
  return ir::apply(ops::ScatterElements{axis, true}, {cache, broadcast(places, update.shape()), update});
}

Results causal_conv(Call& call) {
  const Value x = ranked_input(call, 0, 3, float_types);
  const Value filter = ranked_input(call, 1, 3, {x.type()});
  const int64_t dilation = call.integer("dilation", 1);
  const Shape history{x.size(0), x.size(1), (filter.size(2) - 1) * dilation};
  const Value past = call.optional_input(3, {x.type()});
  ops::check_shape({past, "past_state"}, history);
  const Value all = ir::concat({past ? past : zeros_like(x, history), x}, 2);
  const Value bias = call.optional_input(2, {x.type()});
  const bool is_gated = call.choice("activation", {"none", "silu", "swish"}) != "none";
  if (!(x.size(2) > 0).holds()) return {x, all};
  const ops::Conv2d depthwise{.dilations = Integers{dilation}, .groups = x.size(1).force()};
  const Value y = ir::apply(depthwise, {widened(all), widened(filter), widened(bias)});
  return {cast(is_gated ? swish(y) : y, x.type()), slice(all, 2, x.size(2), history[2])};
}

// One token of linear attention. The state is [batch, head, key, value], and the queries [batch, head, group, key].
struct LinearStep {
  bool decays;
  bool corrects;
  bool gives_states;

  std::vector<Value> operator()(Tracer&, ir::Operands varying, ir::Operands) const {
    const Value query = varying[1];
    const Value key = varying[2];
    const Value state = decays ? varying[0] * with_new_axis(varying[4], 3) : varying[0];
    check(equal(key.shape(), splice(state.shape(), 3, 1, {})) && equal(splice(query.shape(), 2, 1, {}), key.shape()),
          "the queries and keys must fit the state");
    const Value change =
        corrects ? varying.back() * (varying[3] - contract(key, "bhk", state, "bhkv", "bhv")) : varying[3];
    const Value next = state + with_new_axis(key, 3) * with_new_axis(change, 2);
    std::vector<Value> results{next, contract(query, "bhgk", next, "bhkv", "bhgv")};
    if (gives_states) results.push_back(next);
    return results;
  }
};

Results linear_attention(Call& call) {
  call.ignore("chunk_size");
  const std::string_view rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const LinearStep step{rule.starts_with("gated"), rule.ends_with("delta"), call.wants_output(2)};
  const Dim query_heads = call.required<int64_t>("q_num_heads");
  const Dim key_heads = call.required<int64_t>("kv_num_heads");
  const int64_t listed = call.integer("v_num_heads", 0);
  const Dim heads = listed != 0 ? listed : key_heads;
  check(key_heads > 0 && heads > 0
            ? query_heads % key_heads == 0 && heads % key_heads == 0 && (Dim(listed) == 0 || query_heads == key_heads)
            : false,
        "the numbers of heads, {}, {} and {}, do not fit together", query_heads, key_heads, listed);

  const Value first = ranked_input(call, 0, 3, float_types);
  const auto tokens = [&](int position, Dim count) {  // [time, batch, head, feature]
    const Value x = ranked_input(call, position, 3, {first.type()});
    ops::check_shape({x, "each input"}, {first.size(0), first.size(1), x.size(2)});
    return move_axis(split_heads(cast(x, float32), count), 2, 0);
  };
  const auto repeated = [&](Value x) {
    const Value copies = broadcast(with_new_axis(x, 3), splice(x.shape(), 3, 0, {heads / key_heads}));
    return reshape(copies, splice(x.shape(), 2, 1, {x.size(2) * (heads / key_heads)}));
  };
  const Value queries = repeated(tokens(0, query_heads));
  std::vector<Value> sources{reshape(queries, splice(queries.shape(), 2, 1, {heads, query_heads / key_heads})),
                             repeated(tokens(1, key_heads)), tokens(2, heads)};
  const Shape shape{first.size(0), heads, sources[1].size(3), sources[2].size(3)};
  if (step.decays) {
    sources.push_back(map(ScalarOp::exp, tokens(4, heads)));
    ops::check_stretches({sources.back(), "decay"}, sources[1].shape());
  }
  if (step.corrects) {
    sources.push_back(tokens(5, ranked_input(call, 5, 3).size(2)));
    ops::check_stretches({sources.back(), "beta"}, sources[2].shape());
  }
  const Value past = call.optional_input(3, float_types);
  ops::check_shape({past, "past_state"}, shape);

  const std::vector<Value> results = scan(call.tracer(), {&call.node(), step}, 16,
                                          {past ? cast(past, float32) : zeros_like(queries, shape)}, sources, {});
  const double scale = call.real("scale", 0);
  const Value y = reshape(move_axis(results[1], 0, 1), {first.size(0), first.size(1), queries.size(2) * shape[3]}) *
                  (scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(shape[2].force())));
  const DataType state_type = past ? past.type() : first.type();
  return {cast(y, first.type()), cast(results[0], state_type),
          step.gives_states ? cast(move_axis(results[2], 0, 1), state_type) : Value()};
}

}  // namespace

Family streaming_importers() {
  return {
      {"CausalConvWithState", causal_conv}, {"LinearAttention", linear_attention}, {"TensorScatter", tensor_scatter}};
}

}  // namespace weft::onnx
