// The numeric operators of ai.onnx.ml, which scikit-learn's and Core ML's converters put around a network. An input is
// one sample's features, or has a row for each sample.
#include <cmath>

#include "formats/onnx/importers/common.h"
#include "ops/normalization.h"

namespace weft::onnx {
namespace {

constexpr TypeSet feature_types{float32, float64, int32, int64};

Value features(Call& call) {
  const Value x = call.input(0, feature_types);
  check(x.rank() >= 1, "X ({}) must have an axis of features", x.tensor_type());
  return x;
}

// One number for all features, or one for each.
template <class List>
Value per_feature(Call& call, Value x, std::string_view name) {
  const auto list = call.required<List>(name);
  check(list.size() == 1 ? true : x.shape().back() == std::ssize(list), "{} has {} numbers, but X ({}) has {} features",
        name, list.size(), x.tensor_type(), x.shape().back());
  return vector_of(call.graph(), list);
}

Value along_features(Combiner combiner, Value x) {
  return with_new_axis(reduce(combiner, x, {x.rank() - 1}), x.rank() - 1);
}

Results scaler(Call& call) {
  const Value x = features(call);
  const DataType type = x.type() == float64 ? float64 : float32;
  const auto listed = [&](std::string_view name) { return cast(per_feature<Floats>(call, x, name), type); };
  return cast((cast(x, type) - listed("offset")) * listed("scale"), float32);
}

// A row whose norm is 0 stays as it is.
Results normalizer(Call& call) {
  const Value x = cast(features(call), float32);
  const std::string_view kind = call.choice("norm", {"MAX", "L1", "L2"});
  const Value norm = kind == "MAX"  ? along_features(Combiner::max, x)
                     : kind == "L1" ? along_features(Combiner::sum, map(ScalarOp::abs, x))
                                    : sqrt(along_features(Combiner::sum, x * x));
  return x / select(is_equal(norm, 0.0), 1.0, norm);
}

Results array_feature_extractor(Call& call) {
  const Value given = call.input(0);
  check(given.rank() >= 1, "X ({}) must have an axis of features", given.tensor_type());
  const Value x = given.rank() == 1 ? with_new_axis(given, 0) : given;
  return ops::gather(x, x.rank() - 1, in_range(call, "index", flat(call.input(1, {int64})), 0, x.shape().back() - 1));
}

Results binarizer(Call& call) {
  const Value x = call.input(0, feature_types);
  return cast(is_less(call.real("threshold", 0), is_float(x.type()) ? x : cast(x, float64)), x.type());
}

Results imputer(Call& call) {
  const Value x = features(call);
  const double real = call.real("replaced_value_float", 0);
  const int64_t integer = call.integer("replaced_value_int64", 0);
  if (!is_float(x.type())) {
    return select(is_equal(cast(x, int64), Scalar::from_integer(int64, integer)),
                  cast(per_feature<Integers>(call, x, "imputed_value_int64s"), x.type()), x);
  }
  const Value is_missing = std::isnan(real) ? map(ScalarOp::not_equal, {x, x}) : is_equal(x, real);
  return select(is_missing, cast(per_feature<Floats>(call, x, "imputed_value_floats"), x.type()), x);
}

// [samples, count]
Value linear_scores(Call& call, int64_t count) {
  const Value given = cast(features(call), float32);
  check(given.rank() <= 2, "X ({}) must have rank 1 or 2", given.tensor_type());
  const Value x = given.rank() == 1 ? with_new_axis(given, 0) : given;
  const auto coefficients = call.required<Floats>("coefficients");
  check(count > 0 && std::ssize(coefficients) % count == 0 ? x.size(1) == std::ssize(coefficients) / count : false,
        "there are {} coefficients, but there must be {} for each feature of X ({})", coefficients.size(), count,
        given.tensor_type());
  const Value weights = reshape(vector_of(call.graph(), coefficients), {count, x.size(1)});
  const Value scores = contract(x, "mk", weights, "nk", "mn");
  const Floats intercepts = call.attribute<Floats>("intercepts").value_or(Floats());
  if (intercepts.empty()) return scores;
  check(std::ssize(intercepts) == count, "there are {} intercepts, but there must be {}", intercepts.size(), count);
  return scores + vector_of(call.graph(), intercepts);
}

Value post_transform(Call& call, Value scores) {
  const std::string_view kind = call.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"});
  if (kind == "NONE") return scores;
  // Runtimes disagree on whether a lone score is transformed.
  if (scores.size(1) == 1) fail(ErrorKind::unsupported, "post_transform {} of one score is not supported", quote(kind));
  if (kind == "LOGISTIC") return map(ScalarOp::sigmoid, scores);
  if (kind == "SOFTMAX") return ir::apply(ops::Softmax{1}, {scores});
  const Value powers = map(ScalarOp::exp, scores - along_features(Combiner::max, scores));
  const Value weights = select(is_at_most(map(ScalarOp::abs, scores), 1e-7), 0.0, powers);
  return weights / along_features(Combiner::sum, weights);
}

Results linear_regressor(Call& call) { return post_transform(call, linear_scores(call, call.integer("targets", 1))); }

Results linear_classifier(Call& call) {
  call.ignore("multi_class");  // It says how the model was trained.
  if (call.attribute<Strings>("classlabels_strings"))
    fail(ErrorKind::unsupported, "labels that are strings are not supported; convert the model with integers for them");
  const auto labels = call.required<Integers>("classlabels_ints");
  if (labels.size() == 2 && call.attribute<Floats>("intercepts").value_or(Floats()).size() == 1)
    fail(ErrorKind::unsupported, "one row of coefficients for two classes is not supported; give each class a row");
  const Value scores = linear_scores(call, std::ssize(labels));
  return {ops::gather(vector_of(call.graph(), labels), 0, reduce(Combiner::max, scores, {1}, true)),
          post_transform(call, scores)};
}

}  // namespace

Family ml_importers() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor},
      {"ai.onnx.ml.Binarizer", binarizer},
      {"ai.onnx.ml.Imputer", imputer},
      {"ai.onnx.ml.LinearClassifier", linear_classifier},
      {"ai.onnx.ml.LinearRegressor", linear_regressor},
      {"ai.onnx.ml.Normalizer", normalizer},
      {"ai.onnx.ml.Scaler", scaler},
  };
}

}  // namespace weft::onnx
