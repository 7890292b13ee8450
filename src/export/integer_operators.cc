// Operators between loads and a store, as those that integer hardware has.
#include <algorithm>
#include <cmath>

#include "export/emit.h"
#include "export/folding.h"
#include "export/integer_rules.h"
#include "export/qdq.h"
#include "export/tables.h"
#include "ops/activation.h"
#include "ops/elementwise.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/resampling.h"
#include "passes/canonical.h"
#include "passes/maps.h"

namespace weft::exporter {
namespace {

using ir::Value;
using ops::Quantized;
using ops::QuantizedValue;

// Exactly, with a scale of its own.
QuantizedValue quantized_number(ir::Graph& graph, double number) {
  const Scalar sign = Scalar::from_integer(int8, number == 0 ? 0 : (number < 0 ? -127 : 127));
  return {literal(graph, Constant::scalar(sign)),
          ops::per_tensor(number == 0 ? 1 : static_cast<float>(std::abs(number) / 127), 0)};
}

// The bytes behind a float, as int8.
std::optional<QuantizedValue> loaded(Value real) {
  if (is_load(real)) return as_type(operand_of(real), int8);
  if (!real.is_constant() || !same(product(real.shape()), 1)) return std::nullopt;
  const double number = fold(real).element(0).real();
  if (number != 0 && !std::isnormal(static_cast<float>(number / 127))) return std::nullopt;
  return quantized_number(real.graph(), number);
}

// The same for weights, whose scales may differ along `axis`, however they were moved since they were dequantised.
std::optional<QuantizedValue> loaded_weights(Value real, int axis) {
  if (is_load(real) || !real.is_constant()) return is_load(real) ? loaded(real) : std::nullopt;
  const passes::Moved moved = passes::trace_movement(real);
  const std::optional<Quantization> stored = quantization_of(moved.source.node());
  if (!stored || moved.pads() || bit_width(moved.source.operand(0).type()) > 8) return std::nullopt;
  const auto replay = [&](Value x) {
    for (const Value step : moved.steps) x = ir::apply(step.node().operation, {x});
    return x;
  };
  const Value codes = moved.source.operand(0);
  QuantizedValue weights{replay(cast(codes, codes.type() == uint8 ? uint8 : int8)), *stored};
  if (stored->scales.size() == 1) return as_type(weights, int8);
  const Value channels = cast(iota(real.graph(), {codes.size(stored->axis)}, 0), int32);
  const Constant entries = fold(replay(broadcast(channels, codes.shape(), {stored->axis})));
  const int64_t count = real.size(axis).force();
  const int64_t run = product(std::span(real.shape()).subspan(axis + 1)).force();
  weights.quantization = {.axis = axis};
  for (int64_t index = 0; index < entries.descriptor().element_count(); ++index) {
    const int64_t entry = entries.element(index).integer();
    if (entry != entries.element(index / run % count * run).integer()) return std::nullopt;
    if (index >= count * run || index % run != 0) continue;
    weights.quantization.scales.push_back(stored->scales[entry]);
    weights.quantization.zero_points.push_back(stored->zero_points[entry]);
  }
  return as_type(weights, int8);
}

// In steps of the sums. Nothing if one does not fit.
std::optional<QuantizedValue> integer_bias(Value real, const QuantizedValue& x, const QuantizedValue& weights,
                                           int64_t channels) {
  if (real && (!real.is_constant() || !same(real.shape(), {channels}))) return std::nullopt;
  const std::optional<Constant> given = real ? std::optional(fold(real)) : std::nullopt;
  const std::vector<float>& scales = weights.quantization.scales;
  bool fits = true;
  const Constant steps = Constant::generate({int32, {channels}}, [&](int64_t channel) {
    const double count =
        given ? std::nearbyint(given->element(channel).real() / (x.scale() * scales[channel % std::ssize(scales)])) : 0;
    fits = fits && std::abs(count) <= INT32_MAX;
    return Scalar::from_real(int32, count);
  });
  return fits ? std::optional(QuantizedValue{literal(x.value.graph(), steps)}) : std::nullopt;
}

class Raiser {
 public:
  Raiser(Value stored, const Target& target, IntegerTarget integers)
      : store_(*stored.as<Quantized>()), real_(stored.operand(0)), target_(target), integers_(integers) {}

  Value raise() const {
    if (is_load(real_)) return requantized(operand_of(real_), store_);
    const ir::Node& node = real_.node();
    if (const auto axes = channel_axes(node)) return layer(axes->first, axes->second);
    std::vector<QuantizedValue> operands;
    for (const Value operand : node.operands) {
      if (const std::optional<QuantizedValue> bytes = operand ? loaded(operand) : std::nullopt)
        operands.push_back(*bytes);
    }
    const Value whole = operands.size() == node.operands.size() && !operands.empty() ? from_bytes(operands) : Value();
    return whole ? whole : table();
  }

 private:
  // The store's own numbers, for another type.
  Quantized giving(const ir::Operation& operation, DataType type = int8) const {
    Quantization result = store_.result;
    if (type != store_.type) result.zero_points[0] += type == uint8 ? 128 : -128;
    return {operation, type, result, store_.bounds};
  }

  Value finish(const ir::Operation& operation, const std::vector<QuantizedValue>& operands) const {
    const Quantized op = giving(operation, operands[0].value.type());
    return as_type({op.apply(operands), op.result}, store_.type).value;
  }

  // For an operator that cannot choose its result's scale.
  Value by_way_of(const Quantization& own, const ir::Operation& operation, const QuantizedValue& x) const {
    return requantized({Quantized{operation, int8, own}.apply({x}), own}, store_);
  }

  Value layer(int result_axis, int weights_axis) const {
    const ir::Node& node = real_.node();
    const auto* gemm = node.as<ops::Gemm>();
    const bool is_matmul = node.as<ops::Matmul>() != nullptr || (gemm != nullptr && !node.operands[1].is_constant());
    if (gemm != nullptr ? !gemm->b_transpose || gemm->a_transpose || gemm->alpha != 1 || gemm->beta != 1
                        : !is_matmul && !target_.accepts(node))
      return {};
    const std::optional<QuantizedValue> x = is_load(node.operands[0]) ? loaded(node.operands[0]) : std::nullopt;
    const std::optional<QuantizedValue> weights = x ? loaded_weights(node.operands[1], weights_axis) : std::nullopt;
    if (!weights) return {};
    const auto& [scales, zeros, axis] = weights->quantization;
    const auto [least, most] = std::ranges::minmax(scales);
    if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros) ||
        !(x->scale() * most / store_.result.scales[0] < 0x1p28F) || !std::isnormal(x->scale() * least))
      return {};
    if (is_matmul) {
      if (real_.operand(2) || scales.size() > 1 || real_.rank() > 5) return {};
      return finish(
          ops::Matmul{},
          {*x, gemm != nullptr ? QuantizedValue{transpose(weights->value, {1, 0}), weights->quantization} : *weights});
    }
    const std::optional<QuantizedValue> bias =
        integer_bias(real_.operand(2), *x, *weights, real_.size(result_axis).force());
    if (!bias || !weights->value.is_constant()) return {};
    if (zeros[0] == 0 || integers_.is_fixed_point) return finish(node.operation, {*x, *weights, *bias});
    // In TensorFlow Lite only uint8 weights may have a zero point.
    return scales.size() == 1 ? finish(node.operation, {as_type(*x, uint8), as_type(*weights, uint8), *bias}) : Value();
  }

  Value from_bytes(const std::vector<QuantizedValue>& operands) const {
    const ir::Node& node = real_.node();
    const std::string_view name = node.name();
    const QuantizedValue& x = operands[0];
    const float scale = store_.result.scales[0];
    const auto is_near = [&](const QuantizedValue& each) { return std::abs(std::log2(each.scale() / scale)) < 12; };
    if (name == "softmax") return softmax(x);
    if (name == "averagePool2d") return average(x);
    if (name == "resize_image") return by_way_of(x.quantization, node.operation, x);
    if (name == "mul")
      return x.scale() * operands[1].scale() / scale < 0x1p12F ? finish(node.operation, operands) : Value();
    if (!std::ranges::all_of(operands,
                             [&](const QuantizedValue& each) { return is_near(each) || each.scale() < scale; }))
      return {};
    if (name == "add" || name == "sub" || name == "prelu" || name == "reduceMean" || name == "reduceSum")
      return real_.rank() <= 5 && x.value.rank() <= 5 ? finish(node.operation, operands) : Value();
    if (integers_.is_fixed_point || !is_near(x)) return {};  // A table is exact, and costs the same.
    const auto* leaky = node.as<ops::LeakyRelu>();
    if ((leaky != nullptr && leaky->alpha > 0) || name == "gelu" || (name == "hardSwish" && x.scale() < 64 * scale))
      return finish(node.operation, operands);
    // The steps of these two are fixed, so a much finer result takes a table.
    if (name == "sigmoid" && scale > 0.75F / 256) return by_way_of(ops::per_tensor(0x1p-8F, -128), node.operation, x);
    if (name == "tanh" && scale > 0.75F / 128) return by_way_of(ops::per_tensor(0x1p-7F, 0), node.operation, x);
    const auto* line = node.as<ops::HardSigmoid>();
    return line != nullptr && line->alpha > 0 ? hard_sigmoid(x, *line) : Value();
  }

  Value softmax(QuantizedValue x) const {
    ops::Axes order = ops::axis_range(0, real_.rank());
    std::swap(order[real_.as<ops::Softmax>()->axis], order.back());
    x.value = transpose(x.value, order);
    return transpose(by_way_of(ops::per_tensor(0x1p-8F, -128), ops::Softmax{real_.rank() - 1}, x), order);
  }

  // The pooling keeps its input's scale, which is coarse for the mean of a whole image.
  Value average(const QuantizedValue& x) const {
    const ir::Node& node = real_.node();
    if (!target_.accepts(node)) return {};
    const ops::Window window = window_of(node);
    const bool is_global =
        !has_padding(window) && same(window[0].size, x.value.size(1)) && same(window[1].size, x.value.size(2));
    if (is_global && giving(node.operation).result != x.quantization)
      return finish(ops::Reduce{ops::Reduction::mean, ops::Axes{1, 2}, true}, {x});
    ops::Pool2d pool = *node.as<ops::Pool2d>();
    QuantizedValue image = x;
    if (std::exchange(pool.counts_padding, false)) {
      image.value = padded(x.value, {1, 2}, window, Scalar::from_integer(int8, x.zero()));
      pool.padding.reset();
    }
    return pool.output_shape_rounding == RoundingType::floor && !pool.output_sizes
               ? by_way_of(x.quantization, pool, image)
               : Value();
  }

  // The same bytes at alpha times the scale are alpha * x.
  Value hard_sigmoid(QuantizedValue x, const ops::HardSigmoid& line) const {
    x.quantization.scales[0] *= static_cast<float>(line.alpha);
    Quantized sum = giving(ops::elementwise("add"));
    sum.bounds = {std::clamp(0.0F, sum.bounds.low, sum.bounds.high), std::clamp(1.0F, sum.bounds.low, sum.bounds.high)};
    return as_type({sum.apply({x, quantized_number(real_.graph(), line.beta)}), sum.result}, store_.type).value;
  }

  Value table() const {
    // Ties go to even, as they did before the store was named so.
    const Quantized store = giving(store_.operation);
    const Value bytes = as_look_up(ops::quantized(ops::bounded(real_, store.bounds), store.result, store.type));
    return bytes ? as_type({bytes, store.result}, store_.type).value : bytes;
  }

  Quantized store_;
  Value real_;
  const Target& target_;
  IntegerTarget integers_;
};

}  // namespace

Value as_image_resize(Value value) {
  const auto* resample = value.as<ops::Resample2d>();
  if (resample == nullptr || value.rank() != 4 ||
      (resample->mode != InterpolationMode::linear && !ops::only_repeats(value)) || !is_float(value.type()))
    return {};
  const Value image = value.operand(0);
  const bool is_nhwc = same(image.size(3), value.size(3)) && !same(image.size(1), value.size(1));
  const Value nhwc = is_nhwc ? image : transpose(image, {0, 2, 3, 1});
  const ir::Shape shape = is_nhwc ? value.shape() : ops::sizes_of(value, {0, 2, 3, 1});
  if (!same(nhwc.size(0), shape[0]) || !same(nhwc.size(3), shape[3])) return {};
  const Value resized = ir::apply(ops::ResizeImage{resample->mode, shape[1], shape[2], false, true}, {nhwc});
  return is_nhwc ? resized : transpose(resized, {0, 3, 1, 2});
}

Value raise_operator(Value value, const Target& target, IntegerTarget integers) {
  return is_store(value) ? Raiser(value, target, integers).raise() : Value();
}

}  // namespace weft::exporter
