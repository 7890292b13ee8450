// ONNX Runtime's fused operators, in the domain com.microsoft. They are taken apart again, and engines fuse what suits
// them.
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/normalization.h"
#include "formats/onnx/importers/shared.h"
#include "ops/normalization.h"

namespace weft::onnx {
namespace {

// An optional input of the first's type, widened.
Value like_first(Call& call, int position) { return widened(call.optional_input(position, {call.input(0).type()})); }

Importer after_bias(Value (*activate)(Call&, Value)) {
  return [=](Call& call) {
    const Value x = call.input(0, float_types);
    return cast(activate(call, plus(widened(x), like_first(call, 1))), x.type());
  };
}

Value exact_gelu(Call&, Value x) { return apply_named("gelu", {x}); }
Value fast_gelu(Call&, Value x) { return approximate_gelu(x); }
Value quick_gelu(Call& call, Value x) { return swish(x, call.real("alpha", 1.702F)); }

Value split_gelu(Call& call, Value x) {
  check(x.rank() >= 1 ? x.shape().back() % 2 == 0 : false, "the last size of {} must be even", x.tensor_type());
  const Dim half = x.shape().back() / 2;
  return slice(x, x.rank() - 1, 0, half) * exact_gelu(call, slice(x, x.rank() - 1, half, half));
}

Value layer_normalized(Call& call, Value x, Value scale, Value bias) {
  const ops::LayerNormalization op{Axes{resolve_axis(-1, x.rank())}, call.real("epsilon", 1e-12F)};
  return ir::apply(op, {x, scale, bias});
}

Value skip_sum(Call& call, int bias) {
  const Value x = widened(call.input(0, float_types));
  return plus(plus(x, widened(call.input(1, {call.input(0).type()}))), like_first(call, bias));
}

// The two outputs between these serve only training.
Results with_sum(Call& call, Value y, Value sum) {
  return {cast(y, call.input(0).type()), Value(), Value(), cast(sum, call.input(0).type())};
}

Results skip_layer_normalization(Call& call) {
  const Value sum = skip_sum(call, 4);
  return with_sum(call, layer_normalized(call, sum, like_first(call, 2), like_first(call, 3)), sum);
}

Results skip_rms_normalization(Call& call) {
  const Value sum = skip_sum(call, 3);
  const double epsilon = call.real("epsilon", 1e-12F);
  return with_sum(call, rms_normalized(sum, resolve_axis(-1, sum.rank()), epsilon, widened(call.input(2))), sum);
}

Results embed_layer_normalization(Call& call) {
  call.ignore("mask_index_type");
  const Value words = ranked_input(call, 0, 2, {int32});
  const DataType type = call.input(2, float_types).type();
  const auto embedded = [&](int table, Value ids) {
    const Value rows = ranked_input(call, table, 2, {type});
    return widened(ops::gather(rows, 0, in_range(call, "index", ids, 0, rows.size(0) - 1)));
  };
  const Value places = call.optional_input(8, {int32});
  const Value segments = call.optional_input(1, {int32});
  check(Condition(static_cast<bool>(places)) || words.size(1) <= ranked_input(call, 3, 2).size(0),
        "there are {} tokens, but only {} positions", words.size(1), call.input(3).size(0));
  const Value sum =
      plus(plus(embedded(2, words), embedded(3, places ? places : positions(call.graph(), words.size(1)))),
           segments ? embedded(4, segments) : segments);
  const Value y = layer_normalized(call, sum, widened(call.input(5)), widened(call.input(6)));
  const Value mask = call.optional_input(7, {int32});
  ops::check_shape({mask, "mask"}, words.shape());
  const Value lengths =
      mask ? reduce(Combiner::sum, cast(is_equal(mask, 1.0), int32), {1}) : zeros_like(words, {words.size(0)});
  return {cast(y, type), lengths, cast(sum, type)};
}

Value activated(Call& call, Value x, std::optional<float> alpha, std::optional<float> beta) {
  const std::optional<std::string_view> name = call.attribute<std::string_view>("activation");
  if (!name || name->empty()) return x;
  Activation activation(*name);
  if (alpha) activation.alpha = *alpha;
  if (beta) activation.beta = *beta;
  return cast(activation(widened(x)), x.type());
}

Results fused_conv(Call& call) {
  const Value y = convolution(call, call.input(0, float_types), call.input(1), call.optional_input(2));
  const Floats listed = call.attribute<Floats>("activation_params").value_or(Floats());
  const auto at = [&](size_t index) { return index < listed.size() ? std::optional(listed[index]) : std::nullopt; };
  return activated(call, plus(y, call.optional_input(3)), at(0), at(1));
}

Results fused_gemm(Call& call) {
  call.input(0, float_types);
  const std::optional<float> beta = call.attribute<float>("activation_beta");
  return activated(call, gemm(call), call.attribute<float>("activation_alpha"),
                   beta ? beta : call.attribute<float>("activation_gamma"));
}

Results fused_matmul(Call& call) {
  const auto operand = [&](int position, std::string_view batch_flag, std::string_view flag) {
    Value x = widened(call.input(position, float_types));
    if (call.flag(batch_flag) && x.rank() > 2) x = move_axis(x, 0, x.rank() - 2);
    return call.flag(flag) ? transposed(x) : x;
  };
  const Value y = numpy_matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  const double alpha = call.real("alpha", 1);
  return cast(alpha == 1 ? y : y * alpha, call.input(0).type());
}

}  // namespace

Family contrib_fused_importers() {
  return {
      {"com.microsoft.BiasGelu", after_bias(exact_gelu)},
      {"com.microsoft.BiasSplitGelu", after_bias(split_gelu)},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft.FastGelu", after_bias(fast_gelu)},
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Gelu", after_bias(exact_gelu)},
      {"com.microsoft.QuickGelu", after_bias(quick_gelu)},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization},
  };
}

}  // namespace weft::onnx
