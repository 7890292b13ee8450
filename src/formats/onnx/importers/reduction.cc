// Operators that combine elements along axes, and the losses.
#include "ops/reduction.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/normalization.h"
#include "ops/indexing.h"
#include "ops/shaping.h"

namespace weft::onnx {
namespace {

using ops::Reduction;

Importer reduction(Reduction kind) {
  return [=](Call& call) {
    const Value x = call.input(0);
    const Shape given = call.sizes(1, kind == Reduction::sum ? 13 : 18, "axes").value_or(Shape());
    const bool none_if_empty = call.flag("noop_with_empty_axes");
    const Axes axes = given.empty() && !none_if_empty ? axis_range(0, x.rank()) : resolve_axes(given, x.rank());
    const bool needs_floats = kind == Reduction::l2 || kind == Reduction::log_sum || kind == Reduction::log_sum_exp;
    const Value terms = needs_floats && integer_types.contains(x.type()) ? cast(x, float64) : x;
    return cast(ir::apply(ops::Reduce{kind, axes, call.flag("keepdims", true)}, {terms}), x.type());
  };
}

// The last argmax is the first of the reversed axis.
Importer position_of(ops::Extreme extreme) {
  return [=](Call& call) {
    const Value x = call.input(0);
    const int axis = resolve_axis(call.integer("axis", 0), x.rank());
    const ops::ArgMinMax op{extreme, axis, call.flag("keepdims", true), int64};
    if (!call.flag("select_last_index")) return ir::apply(op, {x});
    const Value from_end = ir::apply(op, {ir::apply(ops::Reverse{Axes{axis}}, {x})});
    return ops::size_like(from_end, x.size(axis) - 1) - from_end;
  };
}

Importer cumulative(ir::Combiner combiner) {
  return [=](Call& call) {
    const Value x = call.input(0, number_types);
    call.scalar_input(1);
    const int axis = resolve_axes(call.sizes(1), x.rank())[0];
    return apply_widened(ir::Scan{combiner, axis, call.flag("exclusive"), call.flag("reverse")}, {x});
  };
}

// ln(e^a + e^b), arranged so that the exponent is never positive and infinities never cancel.
Value log_add_exp(Value a, Value b) {
  const Value gap = select(is_equal(a, b), 0.0, map(ScalarOp::abs, a - b));
  return max(a, b) + map(ScalarOp::log1p, map(ScalarOp::exp, -gap));
}

// Each round doubles how far back an element has looked.
Results log_cum_sum_exp(Call& call) {
  Value x = widened(call.input(0, float_types));
  const int axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Shape none(x.rank());
  for (int64_t reach = 1; reach < x.size(axis); reach *= 2) {
    x = log_add_exp(x,
                    pad(x, splice(none, axis, 1, {reach}), splice(none, axis, 1, {-reach}), Scalar::lowest(x.type())));
  }
  return cast(x, call.input(0).type());
}

Value scores_of(Call& call) {
  const Value scores = call.input(0, float_types);
  check(scores.rank() >= 2, "the input ({}) must have a batch and classes", scores.tensor_type());
  return widened(scores);
}

Value loss(Call& call, Value log_probabilities) {
  const DataType type = call.input(0).type();
  const Value labels = cast(call.input(1, index_types), int64);
  ops::check_shape({labels, "the target"}, splice(log_probabilities.shape(), 1, 1, {}));
  const std::optional<int64_t> ignored = call.attribute<int64_t>("ignore_index");
  const Value is_ignored = ignored ? is_equal(labels, Scalar::from_integer(int64, *ignored)) : Value();
  const Value targets =
      in_range(call, "class", ignored ? select(is_ignored, 0.0, labels) : labels, 0, log_probabilities.size(1) - 1);
  const Value given = widened(call.optional_input(2, {type}));
  ops::check_shape({given, "the weight"}, {log_probabilities.size(1)});
  Value weights = given ? ops::gather(given, 0, targets)
                        : fill(call.graph(), Scalar::from_real(log_probabilities.type(), 1), targets.shape());
  Value losses =
      -take(ir::apply(ops::GatherElements{1}, {log_probabilities, with_new_axis(targets, 1)}), 1, 0) * weights;
  if (ignored) {
    weights = select(is_ignored, 0.0, weights);
    losses = select(is_ignored, 0.0, losses);
  }
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Value x) { return reduce(Combiner::sum, x, axis_range(0, x.rank())); };
  if (reduction == "none") return cast(losses, type);
  return cast(reduction == "sum" ? total(losses) : total(losses) / total(weights), type);
}

Results negative_log_likelihood(Call& call) { return loss(call, scores_of(call)); }

Results softmax_cross_entropy(Call& call) {
  const Value log_probabilities = log_softmax(scores_of(call), 1);
  return {loss(call, log_probabilities), cast(log_probabilities, call.input(0).type())};
}

}  // namespace

Family reduction_importers() {
  return {
      {"ArgMax", position_of(ops::Extreme::max)},
      {"ArgMin", position_of(ops::Extreme::min)},
      {"CumProd", cumulative(ir::Combiner::product)},
      {"CumSum", cumulative(ir::Combiner::sum)},
      {"LogCumSumExp", log_cum_sum_exp},
      {"NegativeLogLikelihoodLoss", negative_log_likelihood},
      {"ReduceL1", reduction(Reduction::l1)},
      {"ReduceL2", reduction(Reduction::l2)},
      {"ReduceLogSum", reduction(Reduction::log_sum)},
      {"ReduceLogSumExp", reduction(Reduction::log_sum_exp)},
      {"ReduceMax", reduction(Reduction::max)},
      {"ReduceMean", reduction(Reduction::mean)},
      {"ReduceMin", reduction(Reduction::min)},
      {"ReduceProd", reduction(Reduction::product)},
      {"ReduceSum", reduction(Reduction::sum)},
      {"ReduceSumSquare", reduction(Reduction::sum_square)},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
  };
}

}  // namespace weft::onnx
