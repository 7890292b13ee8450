// Losses.
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/normalization.h"
#include "ops/indexing.h"

namespace weft::onnx {
namespace {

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

Family loss_importers() {
  return {{"NegativeLogLikelihoodLoss", negative_log_likelihood}, {"SoftmaxCrossEntropyLoss", softmax_cross_entropy}};
}

}  // namespace weft::onnx
