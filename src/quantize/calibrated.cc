// Static int8: each operator between dequantizeLinear and quantizeLinear, at scales that samples decide.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "export/qdq.h"
#include "ir/build.h"
#include "ops/elementwise.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "quantize/histogram.h"
#include "quantize/methods.h"
#include "quantize/placement.h"
#include "quantize/rounding.h"

namespace weft::quantize {
namespace {

using ir::Node;
using ir::Value;

class Calibrated final : public Method {
 public:
  Calibrated(Network& network, const Options& options)
      : network_(network), samples_(samples_of(options.calibration, network.inputs())) {}

  bool is_layer(const Node& node) const override { return is_product(node) || is_embedding(node); }

  std::vector<double> errors(const std::vector<const Node*>& layers) override {
    place({});
    std::vector<Value> exact;
    std::vector<Value> inexact;
    for (const Node* layer : layers) {
      exact.emplace_back(*layer);
      inexact.push_back(with_context([&] { return ErrorContext(layer->name(), layer->label); },
                                     [&] {
                                       if (is_embedding(*layer))
                                         return look_up(*layer, round_embedding(*layer), layer->operands[1]);
                                       return reapply(
                                           *layer, integer_operands(*layer, layer->operands,
                                                                    [&](Value x, Value) { return snapped(x, x); }))[0];
                                     }));
    }
    std::vector<double> found = compare(inexact, exact, "measuring layers");
    measure_drift(layers);
    return found;
  }

  std::vector<Value> build(const NodeSet& in_float) override {
    place(in_float);
    NodeSet spared = in_float;
    for (const Value output : network_.outputs()) {
      if (const Value owner = placement_->owner(output); joins_unlike_ranges(owner)) spared.insert(&owner.node());
    }
    if (spared != in_float) place(spared);
    std::unordered_map<Value, Value> loaded;  // For the tensors that are not stored.
    const auto load = [&](Value original, Value x) {
      if (placement_->is_stored(original) || placement_->awaits_clamp(original)) return x;
      Value& known = loaded[original];
      return known = known ? known : snapped(original, x);
    };
    return network_.rebuild([&](const Node& node, const std::vector<Value>& operands) -> std::vector<Value> {
      if (is_embedding(node) && !in_float.contains(&node)) return {look_up(node, round_embedding(node), operands[1])};
      if (!placement_->is_integer(node)) return reapply(node, operands);
      std::vector<Value> results = reapply(node, integer_operands(node, operands, load));
      for (const Value result : node.values()) {
        if (placement_->is_stored(result)) results[result.result()] = snapped(result, results[result.result()]);
      }
      return results;
    });
  }

  std::vector<Report::Output> output_errors(ir::Operands outputs) override {
    std::vector<Report::Output> all;
    std::vector<Value> exact;
    std::vector<Value> inexact;
    for (size_t position = 0; position < outputs.size(); ++position) {
      if (outputs[position].type() != float32) continue;
      all.push_back({network_.output_names()[position]});
      exact.push_back(network_.outputs()[position]);
      inexact.push_back(outputs[position]);
    }
    const std::vector<double> found = compare(inexact, exact, "measuring outputs");
    for (size_t index = 0; index < all.size(); ++index) all[index].error = found[index];
    return all;
  }

 private:
  static constexpr size_t max_compared_samples = 32;

  struct Ranges {
    Quantization whole;
    Quantization best;
  };

  void place(const NodeSet& in_float) {
    placement_.emplace(network_, in_float);
    std::vector<Value> probes = placement_->measured();
    std::erase_if(probes, [&](Value value) { return ranges_.contains(value); });
    std::vector<Histogram> histograms(probes.size());
    network_.run(probes, samples_, "calibrating",
                 [&](size_t probe, std::span<const float> x) { histograms[probe].add(x); });
    for (size_t probe = 0; probe < probes.size(); ++probe) {
      if (!histograms[probe].is_finite()) {
        fail(ErrorKind::invalid_argument, "{} gives NaN or an infinity on the calibration samples",
             quote(name_of(probes[probe].node())));
      }
      ranges_[probes[probe]] = {histograms[probe].whole_range(), histograms[probe].best_range()};
    }
  }

  Quantization quantization(Value original) const {
    const Value owner = placement_->owner(original);
    if (const std::optional<Quantization> prescribed = Placement::prescribed(owner)) return *prescribed;
    return placement_->may_clip(owner) ? ranges_.at(owner).best : ranges_.at(owner).whole;
  }

  // As a detector joins boxes, in pixels, to scores. One scale would leave the scores under 16 steps.
  bool joins_unlike_ranges(Value value) const {
    if (value.node().name() != "concat" || !placement_->is_stored(value)) return false;
    const float scale = quantization(value).scales[0];
    return std::ranges::any_of(value.node().operands, [&](Value part) {
      return is_activation(part) && 16 * quantization(part).scales[0] < scale;
    });
  }

  // dequantize(quantize(x)), at the scale of the network's `original`.
  Value snapped(Value original, Value x) const {
    const Quantization its = quantization(original);
    return ops::dequantized({ops::quantized(x, its, int8), its});
  }

  // `load` is given an activation of the network, and the operand in its place.
  std::vector<Value> integer_operands(const Node& node, std::vector<Value> operands,
                                      FunctionRef<Value(Value, Value)> load) const {
    const bool has_weights = is_product(node) && is_activation(node.operands[0]) && node.operands[1].is_constant();
    const size_t count = has_weights ? 1 : (is_product(node) ? 2 : operands.size());
    for (size_t position = 0; position < count; ++position) {
      Value& x = operands[position];
      if (is_activation(x)) {
        x = load(node.operands[position], x);
      } else if (x && x.type() == float32) {
        // With the result's rank, so that no Reshape comes between it and its reader.
        ir::Shape shape = x.shape();
        if (!is_product(node)) shape.insert(shape.begin(), Value(node).rank() - x.rank(), 1);
        x = reshape(x, shape);
        x = round_weights(x, whole_tensor(x), {.is_symmetric = false}).dequantized();
      }
    }
    if (has_weights) round_layer(node, operands);
    return operands;
  }

  // The bias is in steps of the sums: the input's scale times the weights'.
  void round_layer(const Node& layer, std::vector<Value>& operands) const {
    const Value weights = operands[1];
    const auto axes = exporter::channel_axes(layer);
    const bool has_channels = axes && (layer.as<ops::Matmul>() == nullptr || weights.rank() == 2);
    const Grouping grouping = has_channels ? by_channel(weights, axes->second) : whole_tensor(weights);
    Value bias = Value(layer).operand(2);
    if (const auto drift = drifts_.find(&layer); drift != drifts_.end())
      bias = bias ? bias - drift->second : -drift->second;
    const bool rounds_bias =
        bias && bias.is_constant() && bias.rank() == 1 && (!has_channels || same(bias.size(0), grouping.rows));
    const std::vector<float> biases = rounds_bias ? floats_of(bias) : std::vector<float>();
    const float input_scale = quantization(layer.operands[0]).scales[0];

    // A channel whose weights are tiny beside its bias needs coarser steps, or the sums would overflow.
    std::vector<float> least_scales(grouping.rows);
    for (size_t channel = 0; channel < biases.size(); ++channel) {
      if (!std::isfinite(biases[channel])) fail(ErrorKind::invalid_argument, "its bias has NaN or an infinity");
      float& least = least_scales[channel % least_scales.size()];
      least = std::max(least, std::abs(biases[channel]) / input_scale * 0x1p-30F);
    }
    const Rounded rounded = round_weights(weights, grouping, {.least_scales = least_scales});
    operands[1] = rounded.dequantized();
    if (!rounds_bias) return;
    Quantization steps{rounded.scales, std::vector<int64_t>(rounded.scales.size())};
    for (float& scale : steps.scales) scale *= input_scale;
    const Constant codes = Constant::generate({int32, {std::ssize(biases)}}, [&](int64_t channel) {
      return Scalar::from_real(int32,
                               std::nearbyint(double{biases[channel]} / steps.scales[channel % steps.scales.size()]));
    });
    operands.resize(3);
    operands[2] = ops::dequantized({literal(*layer.graph, codes), steps});
  }

  // The sums of each probe's elements, over samples that are spread evenly among all.
  std::vector<std::vector<double>> totals_of(ir::Operands probes, std::string_view stage) {
    std::vector<Sample> some;
    const size_t count = std::min(samples_.size(), max_compared_samples);
    for (size_t index = 0; index < count; ++index) some.push_back(samples_[index * samples_.size() / count]);
    std::vector<std::vector<double>> totals(probes.size());
    network_.run(probes, some, stage, [&](size_t probe, std::span<const float> sums) {
      totals[probe].resize(sums.size());
      std::ranges::transform(totals[probe], sums, totals[probe].begin(), std::plus());
    });
    return totals;
  }

  // Bias correction. Inputs are seldom centred, so rounding the weights shifts each channel's mean, and pooling does
  // not average that away. The bias takes it back.
  void measure_drift(const std::vector<const Node*>& layers) {
    std::vector<const Node*> corrected;
    std::vector<Value> probes;
    for (const Node* layer : layers) {
      const Value exact(*layer);
      const auto axes = exporter::channel_axes(exact.node());
      if (!axes || exact.as<ops::Matmul>() != nullptr || !exact.operand(1).is_constant()) continue;
      const Value bias = exact.operand(2);
      const auto* gemm = exact.as<ops::Gemm>();
      if (!bias.is_constant() || (bias && !same(bias.shape(), {exact.size(axes->first)})) ||
          (gemm != nullptr && gemm->beta != 1))
        continue;
      ops::Axes others = ops::axis_range(0, exact.rank());
      others.erase(others.begin() + axes->first);
      corrected.push_back(layer);
      const Value inexact =
          reapply(*layer, integer_operands(*layer, layer->operands, [](Value, Value x) { return x; }))[0];
      probes.push_back(
          ir::apply(ops::Reduce{ops::Reduction::sum, others}, {ops::apply_named("sub", {inexact, exact})}));
      probes.push_back(cast(size_value(exact.graph(), product(ops::sizes_of(exact, others))), float32));
    }
    const std::vector<std::vector<double>> totals = totals_of(probes, "correcting biases");
    for (size_t index = 0; index < corrected.size(); ++index) {
      const std::vector<double>& sums = totals[2 * index];
      // The mean of a few elements is mostly noise, so it is drawn towards 0.
      const double count = totals[(2 * index) + 1][0] + 8;
      const auto mean = [&](int64_t channel) { return Scalar::from_real(float32, sums[channel] / count); };
      drifts_[corrected[index]] =
          literal(*corrected[index]->graph, Constant::generate({float32, {std::ssize(sums)}}, mean));
    }
  }

  std::vector<double> compare(ir::Operands inexact, ir::Operands exact, std::string_view stage) {
    std::vector<Value> probes;
    for (size_t index = 0; index < exact.size(); ++index) {
      for (const Value x : {ops::apply_named("sub", {inexact[index], exact[index]}), exact[index]})
        probes.push_back(ir::apply(ops::Reduce{ops::Reduction::sum_square}, {x}));
    }
    const std::vector<std::vector<double>> totals = totals_of(probes, stage);
    std::vector<double> all;
    for (size_t index = 0; index < totals.size(); index += 2)
      all.push_back(relative_error(totals[index][0], totals[index + 1][0]));
    return all;
  }

  Network& network_;
  std::vector<Sample> samples_;
  std::optional<Placement> placement_;
  std::unordered_map<Value, Ranges> ranges_;
  std::unordered_map<const Node*, Value> drifts_;
};

}  // namespace

std::unique_ptr<Method> with_calibration(Network& network, const Options& options) {
  return std::make_unique<Calibrated>(network, options);
}

}  // namespace weft::quantize
