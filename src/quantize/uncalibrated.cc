// Dynamic int8 and weight-only quantisation, which need no samples.
#include <limits>

#include "base/error.h"
#include "export/folding.h"
#include "export/integer_product.h"
#include "export/qdq.h"
#include "ir/build.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/matrix.h"
#include "ops/reduction.h"
#include "quantize/methods.h"
#include "quantize/rounding.h"

namespace weft::quantize {
namespace {

using ir::Node;
using ir::Value;
using ops::apply_named;

// As DynamicQuantize, with a scale for each row. A transformer's few tokens with large values then coarsen only their
// own steps, which halves MiniLM's error, and no result depends on the rest of its batch.
std::vector<Value> quantize_rows(Value x) {
  const auto number = [&](DataType type, double value) {
    return literal(x.graph(), Constant::scalar(Scalar::from_real(type, value)));
  };
  const Value range =
      ir::apply(ops::Reduce{ops::Reduction::max, ops::Axes{x.rank() - 1}, true}, {apply_named("abs", {x})});
  const Value step = apply_named("div", {range, number(float32, 127)});
  const Value scale = apply_named("max", {step, number(float32, std::numeric_limits<float>::min())});
  const Value zero = number(uint8, 128);
  const ir::Shape ones(x.rank(), 1);
  const Value bytes = ir::apply(
      ops::QuantizeLinear{}, {apply_named("div", {x, scale}), reshape(number(float32, 1), ones), reshape(zero, ones)});
  return {bytes, scale, zero};
}

class Uncalibrated final : public Method {
 public:
  Uncalibrated(Network& network, const Options& options) : network_(network), options_(options) {}

  bool is_layer(const Node& node) const override {
    if (!is_product(node) || !node.operands[1].is_constant()) return is_embedding(node);
    return node.as<ops::Matmul>() == nullptr || node.operands[1].rank() == 2;
  }

  std::vector<double> errors(const std::vector<const Node*>& layers) override {
    std::vector<double> all;
    for (const Node* layer : layers) {
      options_.on_progress("rounding", all.size(), layers.size());
      weights_[layer] =
          with_context([&] { return ErrorContext(layer->name(), layer->label); }, [&] { return rounded(*layer); });
      all.push_back(weights_[layer].error);
    }
    options_.on_progress("rounding", all.size(), layers.size());
    return all;
  }

  std::vector<Value> build(const NodeSet& in_float) override {
    return network_.rebuild([&](const Node& node, std::vector<Value> operands) -> std::vector<Value> {
      if (!is_layer(node) || in_float.contains(&node)) return reapply(node, operands);
      const Rounded& weights = weights_.at(&node);
      if (is_embedding(node)) return {look_up(node, weights, operands[1])};
      if (is_dynamic() && node.as<ops::ConvTranspose2d>() == nullptr) return {in_integers(node, weights, operands)};
      operands[1] = reshape(weights.dequantized(), operands[1].shape());
      return reapply(node, operands);
    });
  }

 private:
  bool is_dynamic() const { return options_.mode == Mode::dynamic_int8; }

  Rounded rounded(const Node& layer) const {
    if (is_embedding(layer)) return is_dynamic() ? round_embedding(layer) : round_embedding(layer, options_.block_size);
    const Value weights = layer.operands[1];
    const auto axes = exporter::channel_axes(layer);
    if (is_dynamic())
      return round_weights(weights, by_channel(weights, axes ? axes->second : 0),
                           {.limits_pairs = weights.rank() == 2});
    const Coding coding{options_.mode == Mode::int4_weights ? int4 : int8, false};
    if (layer.as<ops::Matmul>() != nullptr)
      return round_weights(weights, by_block(weights, 0, options_.block_size), coding);
    const Value filters = reshape(weights, {weights.size(0), product(std::span(weights.shape()).subspan(1))});
    return round_weights(filters, by_block(filters, 1, options_.block_size), coding);
  }

  // float32(layer(x - x_zero, w)) * (x_scale * w_scale) + bias
  Value in_integers(const Node& layer, const Rounded& weights, const std::vector<Value>& operands) {
    ir::Graph& graph = *layer.graph;
    const bool is_by_row = layer.as<ops::Matmul>() != nullptr;
    std::vector<Value>& x = (is_by_row ? by_row_ : by_tensor_)[operands[0]];
    if (x.empty())
      x = is_by_row ? quantize_rows(operands[0]) : graph.add(ops::DynamicQuantize{}, {operands[0]}).values();
    Value codes = weights.codes;
    Scalar zero = Scalar::from_integer(int8, 0);
    ir::Shape channels{std::ssize(weights.scales)};
    if (layer.as<ops::Conv2d>() != nullptr) {
      // Runtimes commonly have ConvInteger only for uint8.
      codes = literal(graph, exporter::fold(cast(cast(codes, int32) + 128.0, uint8)));
      zero = Scalar::from_integer(uint8, 128);
      channels.resize(Value(layer).rank() - exporter::channel_axes(layer)->first, 1);
    }
    const Value sums = ir::apply(exporter::IntegerProduct{layer.operation, Value(layer).shape()},
                                 {x[0], codes, x[2], literal(graph, Constant::scalar(zero))});
    const Value scales = reshape(weights.scale, channels);
    // The product of a row's scale and a column's would be as large as the result.
    const Value real = is_by_row ? apply_named("mul", {apply_named("mul", {cast(sums, float32), scales}), x[1]})
                                 : apply_named("mul", {cast(sums, float32), x[1] * scales});
    const bool has_bias = operands.size() > 2 && operands[2];
    return has_bias ? apply_named("add", {real, reshape(operands[2], channels)}) : real;
  }

  Network& network_;
  const Options& options_;
  std::unordered_map<const Node*, Rounded> weights_;
  // Of each activation: the bytes, the scale and the zero point.
  std::unordered_map<Value, std::vector<Value>> by_row_;
  std::unordered_map<Value, std::vector<Value>> by_tensor_;
};

}  // namespace

Rounded round_embedding(const Node& node, int64_t block_size) {
  return round_weights(node.operands[0], by_block(node.operands[0], 1, block_size), {.is_symmetric = false});
}

Value look_up(const Node& node, const Rounded& table, Value indices) {
  const ir::Dim blocks = table.scale.size(1);
  const auto rows_of = [&](Value x) {
    return cast(ir::apply(node.operation, {reshape(x, {x.size(0), blocks, x.size(1) / blocks}), indices}), float32);
  };
  const Value steps = apply_named("sub", {rows_of(table.codes), rows_of(table.zero_point)});
  return reshape(apply_named("mul", {steps, rows_of(table.scale)}), Value(node).shape());
}

std::unique_ptr<Method> without_calibration(Network& network, const Options& options) {
  return std::make_unique<Uncalibrated>(network, options);
}

}  // namespace weft::quantize
