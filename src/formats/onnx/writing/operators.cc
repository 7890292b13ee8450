// The operators that ONNX has as they are.
#include <algorithm>
#include <cmath>

#include "export/emit.h"
#include "export/integer_product.h"
#include "formats/onnx/writing/emitter.h"
#include "ops/activation.h"
#include "ops/conversion.h"
#include "ops/fields.h"
#include "ops/indexing.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/slicing.h"

namespace weft::onnx {
namespace {

using exporter::options;
using exporter::reduces_an_axis;
using ir::Dim;
using ir::Node;
using ir::Shape;
using ir::Value;
using ops::Integers;

int64_t flag(bool truth) { return truth ? 1 : 0; }

// Each function is given the name of ONNX's operator.

Tensor direct(Emitter& out, const Node& node, std::string_view type) {
  return out.node(type, out.tensors(node.operands));
}

// To lower a broadcast is to decide which sizes are 1, so only one between dynamic sizes is kept.
bool has_dynamic_shape(const Node& node) {
  const auto is_dynamic = [](Value value) { return !is_static(value.shape()); };
  return is_dynamic(Value(node)) || std::ranges::any_of(node.operands, is_dynamic);
}

Tensor comparison(Emitter& out, const Node& node, std::string_view type) {
  return out.cast(direct(out, node, type), uint8);
}

Tensor logical(Emitter& out, const Node& node, std::string_view type) {
  const Tensor truth = out.node(
      type, {out.cast(out.tensor(node.operands[0]), boolean), out.cast(out.tensor(node.operands[1]), boolean)});
  return out.cast(truth, node.results[0].element);
}

Tensor where(Emitter& out, const Node& node, std::string_view type) {
  std::vector<Tensor> inputs = out.tensors(node.operands);
  if (node.operands[0].type() != boolean) inputs[0] = out.cast(inputs[0], boolean);
  return out.node(type, std::move(inputs));
}

Tensor expand(Emitter& out, const Node& node, std::string_view type) {
  return out.node(type, {out.tensor(node.operands[0]), out.sizes(node.results[0].shape)});
}

bool keeps_shape(const Node& node) { return same(node.operands[0].shape(), node.results[0].shape); }

template <class Op>
Tensor with_coefficients(Emitter& out, const Node& node, std::string_view type) {
  std::vector<NodeAttribute> attributes{{"alpha", options<Op>(node).alpha}};
  if constexpr (requires { &Op::beta; }) attributes.push_back({"beta", options<Op>(node).beta});
  return out.node(type, out.tensors(node.operands), std::move(attributes));
}

// A bound that is left out would be the largest finite number.
Tensor clamp(Emitter& out, const Node& node, std::string_view type) {
  const auto bound = [&](const std::optional<Scalar>& number, Scalar loosest) {
    return out.scalar(number && !std::isnan(number->real()) ? ops::nearest(*number, loosest.type()) : loosest);
  };
  const auto& [low, high] = options<ops::Clamp>(node);
  const Value x = node.operands[0];
  return out.node(type, {out.tensor(x), bound(low, Scalar::lowest(x.type())), bound(high, Scalar::highest(x.type()))});
}

Tensor gemm(Emitter& out, const Node& node, std::string_view type) {
  const auto& op = options<ops::Gemm>(node);
  return out.node(
      type, out.tensors(node.operands),
      {{"alpha", op.alpha}, {"beta", op.beta}, {"transA", flag(op.a_transpose)}, {"transB", flag(op.b_transpose)}});
}

// Windows

std::vector<NodeAttribute> window_attributes(const ops::Window& window) {
  Integers sizes;
  Integers strides;
  Integers dilations;
  Integers pads(2 * window.size());
  for (const ops::Slide& slide : window) {
    pads[sizes.size()] = slide.before.force();
    pads[sizes.size() + window.size()] = slide.after.force();
    sizes.push_back(slide.size.force());
    strides.push_back(slide.stride);
    dilations.push_back(slide.dilation);
  }
  std::vector<NodeAttribute> attributes{{"kernel_shape", sizes}, {"strides", strides}, {"pads", pads}};
  // ONNX Runtime refuses a quantised AveragePool that so much as mentions them.
  if (std::ranges::count(dilations, 1) < std::ssize(dilations)) attributes.push_back({"dilations", dilations});
  return attributes;
}

template <class Op>
bool has_convolution(const Node& node) {
  const Op& op = options<Op>(node);
  return op.input_layout == InputLayout::nchw && op.filter_layout == Op().filter_layout &&
         exporter::is_static(exporter::window_of(node));
}

std::vector<NodeAttribute> convolution_attributes(const Node& node) {
  std::vector<NodeAttribute> attributes = window_attributes(exporter::window_of(node));
  attributes.push_back({"group", options<ops::Conv2d>(node).groups});
  return attributes;
}

Tensor convolution(Emitter& out, const Node& node, std::string_view type) {
  return out.node(type, out.tensors(node.operands), convolution_attributes(node));
}

Shape output_padding(const Node& node) {
  const auto& op = options<ops::ConvTranspose2d>(node);
  const ops::Window window = exporter::window_of(node);
  if (!op.output_sizes) return op.output_padding.value_or(Shape(window.size()));
  Shape extra;
  for (const ops::Slide& slide : window) {
    const Dim length = node.operands[0].shape()[2 + extra.size()];
    extra.push_back((*op.output_sizes)[extra.size()] -
                    ((length - 1) * slide.stride + slide.span() - slide.before - slide.after));
  }
  return extra;
}

bool has_transposed_convolution(const Node& node) {
  return has_convolution<ops::ConvTranspose2d>(node) && is_static(output_padding(node));
}

Tensor transposed_convolution(Emitter& out, const Node& node, std::string_view type) {
  std::vector<NodeAttribute> attributes = window_attributes(exporter::window_of(node));
  Integers extra;
  for (const Dim size : output_padding(node)) extra.push_back(size.force());
  attributes.insert(attributes.end(),
                    {{"group", options<ops::ConvTranspose2d>(node).groups}, {"output_padding", extra}});
  return out.node(type, out.tensors(node.operands), std::move(attributes));
}

// ONNX rounds up in its own way, so the windows that rounding adds are given padding instead.
ops::Window pooling_window(const Node& node) {
  ops::Window window = exporter::window_of(node);
  const ops::Window exact = exporter::exact_window_of(node);
  for (size_t index = 0; index < window.size(); ++index) {
    const Dim positions = window[index].positions(node.operands[0].shape()[2 + index]);
    if (!same(positions, node.results[0].shape[2 + index])) window[index].after = exact[index].after;
  }
  return window;
}

bool is_global(const ops::Pool2d& op) { return !op.window_dimensions && !op.padding && !op.dilations; }

bool has_pooling(const Node& node) {
  const auto& op = options<ops::Pool2d>(node);
  if (op.layout != InputLayout::nchw) return false;
  if (is_global(op)) return true;
  const ops::Window window = pooling_window(node);
  const auto fits = [&](const ops::Slide& slide, const ops::Slide& given) {
    return (max(slide.before, slide.after) < slide.size).is_certain() &&
           (!op.counts_padding || same(slide.after, given.after));
  };
  return exporter::is_static(window) && std::ranges::equal(window, exporter::window_of(node), fits);
}

Tensor pooling(Emitter& out, const Node& node, std::string_view type) {
  constexpr std::array global_types{"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"};
  const auto& op = options<ops::Pool2d>(node);
  if (is_global(op)) return direct(out, node, global_types[static_cast<size_t>(op.kind)]);
  std::vector<NodeAttribute> attributes = window_attributes(pooling_window(node));
  if (op.kind == ops::Pooling::average) attributes.push_back({"count_include_pad", flag(op.counts_padding)});
  return out.node(type, out.tensors(node.operands), std::move(attributes));
}

Tensor resample(Emitter& out, const Node& node, std::string_view type) {
  const bool is_linear = options<ops::Resample2d>(node).mode == InterpolationMode::linear;
  return out.node(type, {out.tensor(node.operands[0]), {}, {}, out.sizes(node.results[0].shape)},
                  {{"mode", is_linear ? "linear" : "nearest"}});
}

// Runtimes interpolate only images whose channels come first or last.
bool has_resample(const Node& node) {
  const ops::Axes& axes = options<ops::Resample2d>(node).axes;
  return node.operands[0].rank() == 4 && std::ranges::all_of(axes, [](int axis) { return axis >= 2; });
}

// Along axes

Tensor softmax(Emitter& out, const Node& node, std::string_view type) {
  return out.node(type, out.tensors(node.operands), {{"axis", options<ops::Softmax>(node).axis}});
}

// ONNX wants the scale and the bias that WebNN lets a caller leave out.
Tensor or_filled(Emitter& out, const Node& node, size_t position, int value, const Shape& shape) {
  if (const Value given = Value(node).operand(position)) return out.tensor(given);
  return out.node("Expand", {out.scalar(Scalar::from_integer(node.results[0].element, value)), out.sizes(shape)});
}

Tensor batch_normalization(Emitter& out, const Node& node, std::string_view type) {
  const std::vector<Tensor> given = out.tensors(node.operands);
  const Shape& channels = node.operands[1].shape();
  return out.node(
      type, {given[0], or_filled(out, node, 3, 1, channels), or_filled(out, node, 4, 0, channels), given[1], given[2]},
      {{"epsilon", options<ops::BatchNormalization>(node).epsilon}});
}

Tensor instance_normalization(Emitter& out, const Node& node, std::string_view type) {
  const Shape channels{node.operands[0].size(1)};
  return out.node(
      type, {out.tensor(node.operands[0]), or_filled(out, node, 1, 1, channels), or_filled(out, node, 2, 0, channels)},
      {{"epsilon", options<ops::InstanceNormalization>(node).epsilon}});
}

bool has_layer_normalization(const Node& node) {
  const int rank = node.operands[0].rank();
  const ops::Axes axes = options<ops::LayerNormalization>(node).axes_for(rank);
  return node.operands[0].type() != float64 && !axes.empty() && axes == ops::axis_range(axes[0], rank);
}

Tensor layer_normalization(Emitter& out, const Node& node, std::string_view type) {
  const auto& op = options<ops::LayerNormalization>(node);
  const Value x = node.operands[0];
  const ops::Axes axes = op.axes_for(x.rank());
  return out.node(
      type, {out.tensor(x), or_filled(out, node, 1, 1, ops::sizes_of(x, axes)), out.tensor(Value(node).operand(2))},
      {{"axis", axes[0]}, {"epsilon", op.epsilon}});
}

Tensor reduction(Emitter& out, const Node& node, std::string_view type) {
  const ops::Axes axes = exporter::reduced_axes(node);
  return out.node(type, {out.tensor(node.operands[0]), out.integers({axes.begin(), axes.end()})},
                  {{"keepdims", flag(options<ops::Reduce>(node).keep_dimensions)}});
}

Tensor arg_min_max(Emitter& out, const Node& node, std::string_view type) {
  const auto& op = options<ops::ArgMinMax>(node);
  const Tensor position =
      out.node(type, out.tensors(node.operands), {{"axis", op.axis}, {"keepdims", flag(op.keep_dimensions)}});
  return op.output_data_type == int64 ? position : out.cast(position, op.output_data_type);
}

Tensor cumulative_sum(Emitter& out, const Node& node, std::string_view type) {
  const auto& op = options<ops::CumulativeSum>(node);
  return out.node(type, {out.tensor(node.operands[0]), out.scalar(Scalar::from_integer(int64, op.axis))},
                  {{"exclusive", flag(op.exclusive)}, {"reverse", flag(op.reversed)}});
}

// Movement

// An index that is out of range is clamped here, but is an error in ONNX.
Tensor gather(Emitter& out, const Node& node, std::string_view type) {
  const int axis = options<ops::Gather>(node).axis;
  const Dim length = node.operands[0].size(axis);
  const auto bound = [&](Dim size) {
    return size.is_static() ? out.scalar(Scalar::from_integer(int64, size.force()))
                            : out.node("Squeeze", {out.sizes({size}), out.integers({0})});
  };
  const Value indices = node.operands[1];
  const Tensor wide = indices.type() == int64 ? out.tensor(indices) : out.cast(out.tensor(indices), int64);
  return out.node(type, {out.tensor(node.operands[0]), out.node("Clip", {wide, bound(-length), bound(length - 1)})},
                  {{"axis", axis}});
}

bool has_mirror_or_edge(const Node& node) {
  const PaddingMode mode = options<ops::Pad>(node).mode;
  return node.operands[0].rank() > 0 && (mode == PaddingMode::edge || mode == PaddingMode::reflection);
}

Tensor pad(Emitter& out, const Node& node, std::string_view type) {
  const auto& op = options<ops::Pad>(node);
  return out.node(type,
                  {out.tensor(node.operands[0]), out.sizes(ops::splice(op.ending_padding, 0, 0, op.beginning_padding))},
                  {{"mode", op.mode == PaddingMode::edge ? "edge" : "reflect"}});
}

// Quantisation

// ONNX has one scale, one for each position of an axis, or one for each block along an axis and position of the rest.
struct Granularity {
  Shape shape;
  std::vector<NodeAttribute> attributes{};
};

std::optional<Granularity> granularity(const Node& node) {
  const Value x = node.operands[0];
  const Value scale = node.operands[1];
  ops::Axes varying;
  ops::Axes blocked;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!same(scale.size(axis), 1)) varying.push_back(axis);
    if (!same(scale.size(axis), x.size(axis))) blocked.push_back(axis);
  }
  if (varying.empty()) return Granularity{};
  if (varying.size() == 1 && std::ranges::count(blocked, varying[0]) == 0)
    return {{{x.size(varying[0])}, {{"axis", varying[0]}}}};
  if (blocked.size() != 1) return std::nullopt;
  const Dim block = x.size(blocked[0]) / scale.size(blocked[0]);
  if (!block.is_static() || same(product(scale.shape()), 1)) return std::nullopt;
  return {{scale.shape(), {{"axis", blocked[0]}, {"block_size", block.force()}}}};
}

bool has_quantization(const Node& node) {
  return node.operands[1].type() == float32 && TypeSet{int8, uint8, int16, uint16}.contains(node.operands[2].type()) &&
         granularity(node);
}

// ONNX allows int32 no zero point but 0.
bool has_dequantization(const Node& node) {
  const auto* zero = node.operands[2].as<ir::Literal>();
  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  if (node.operands[0].type() == int32 && (zero == nullptr || !std::ranges::all_of(zero->data.bytes(), is_zero)))
    return false;
  return node.operands[1].type() == float32 && granularity(node);
}

// Where ONNX Runtime turns int8 constants into uint8, it fails on one that two nodes share. Small ones often are equal.
Tensor unshared(Emitter& out, Value codes, Value part, const Shape& shape) {
  const auto* literal = part.as<ir::Literal>();
  if (literal == nullptr || codes.type() != int8 || !codes.is_constant() ||
      (part == codes && !TensorWriter::is_small(literal->data)))
    return out.reshape(part, shape);
  return out.own_constant(literal->data.reinterpreted({int8, ir::Sizes()(shape)}));
}

Tensor quantization(Emitter& out, const Node& node, std::string_view type) {
  const auto [shape, attributes] = *granularity(node);
  const Value x = node.operands[0];
  const Value zero = node.operands[2];
  if (std::ranges::count(attributes, "block_size", &NodeAttribute::name) > 0 || bit_width(zero.type()) == 16)
    out.require_opset_21();
  if (Value(node).type() == int8) out.note_quantization_to_int8();
  const bool is_packed = is_packed_literal(x) && is_packed_literal(zero);
  return out.node(
      type,
      {is_packed ? out.packed(x, x.shape()) : unshared(out, x, x, x.shape()), out.reshape(node.operands[1], shape),
       is_packed ? out.packed(zero, shape) : unshared(out, x, zero, shape)},
      attributes);
}

// The matmul or the convolution that an integer product stands for.
Node plain_product(const Node& node) {
  Node plain = node;
  plain.operation = options<exporter::IntegerProduct>(node).operation;
  plain.operands.resize(2);
  return plain;
}

bool has_integer_product(const Node& node) {
  const Node plain = plain_product(node);
  if (Value(node).operand(exporter::IntegerProduct::bias)) return false;
  return plain.as<ops::Matmul>() != nullptr ||
         (plain.as<ops::Conv2d>() != nullptr && has_convolution<ops::Conv2d>(plain));
}

Tensor integer_product(Emitter& out, const Node& node, std::string_view type) {
  const Node plain = plain_product(node);
  using enum exporter::IntegerProduct::Operand;
  std::vector<Tensor> inputs = out.tensors(std::span(node.operands).first(b_zero));
  inputs.push_back(unshared(out, node.operands[b], node.operands[b_zero], {}));
  if (plain.as<ops::Matmul>() != nullptr) return out.node(type, inputs);
  return out.node("ConvInteger", inputs, convolution_attributes(plain));
}

// It has three results.
Tensor dynamic_quantization(Emitter& out, const Node& node, std::string_view type) {
  const std::vector<Tensor> results = out.node(node.results.size(), type, out.tensors(node.operands), {});
  for (const Value result : node.values()) out.define(result, results[result.result()]);
  return results[0];
}

struct Counterpart {
  std::string_view type;
  TypeSet types;  // Of the first operand.
  Tensor (*write)(Emitter&, const Node&, std::string_view) = direct;
  bool (*fits)(const Node&) = nullptr;
};

const std::map<std::string_view, Counterpart>& counterparts() {
  constexpr TypeSet comparable = arithmetic_types | TypeSet{int8, uint8, uint32};
  static const std::map<std::string_view, Counterpart> table{
      {"add", {"Add", comparable, direct, has_dynamic_shape}},
      {"sub", {"Sub", comparable, direct, has_dynamic_shape}},
      {"mul", {"Mul", comparable, direct, has_dynamic_shape}},
      {"div", {"Div", real_types, direct, has_dynamic_shape}},
      {"pow", {"Pow", real_types}},
      {"min", {"Min", comparable, direct, has_dynamic_shape}},
      {"max", {"Max", comparable, direct, has_dynamic_shape}},
      {"equal", {"Equal", comparable, comparison, has_dynamic_shape}},
      {"greater", {"Greater", comparable, comparison, has_dynamic_shape}},
      {"greaterOrEqual", {"GreaterOrEqual", comparable, comparison, has_dynamic_shape}},
      {"lesser", {"Less", comparable, comparison, has_dynamic_shape}},
      {"lesserOrEqual", {"LessOrEqual", comparable, comparison, has_dynamic_shape}},
      {"logicalAnd", {"And", any_type, logical, has_dynamic_shape}},
      {"logicalOr", {"Or", any_type, logical, has_dynamic_shape}},
      {"logicalXor", {"Xor", any_type, logical, has_dynamic_shape}},
      {"where",
       {"Where", any_type, where,
        [](const Node& node) {
          return has_dynamic_shape(node) && signed_arithmetic_types.contains(node.results[0].element);
        }}},
      {"expand", {"Expand", any_type, expand, has_dynamic_shape}},

      {"relu", {"Relu", real_types}},
      {"prelu", {"PRelu", real_types, direct, keeps_shape}},
      {"reciprocal", {"Reciprocal", real_types}},
      {"hardSwish", {"HardSwish", real_types}},
      {"softplus", {"Softplus", real_types}},
      {"softsign", {"Softsign", real_types}},
      {"elu", {"Elu", real_types, with_coefficients<ops::Elu>}},
      {"leakyRelu", {"LeakyRelu", real_types, with_coefficients<ops::LeakyRelu>}},
      {"hardSigmoid", {"HardSigmoid", real_types, with_coefficients<ops::HardSigmoid>}},
      {"clamp", {"Clip", real_types, clamp}},

      {"matmul", {"MatMul", arithmetic_types}},
      {"gemm", {"Gemm", real_types, gemm}},
      {"conv2d", {"Conv", real_types, convolution, has_convolution<ops::Conv2d>}},
      {"convTranspose2d", {"ConvTranspose", real_types, transposed_convolution, has_transposed_convolution}},
      {"averagePool2d", {"AveragePool", real_types, pooling, has_pooling}},
      {"l2Pool2d", {"LpPool", real_types, pooling, has_pooling}},
      {"maxPool2d", {"MaxPool", real_types, pooling, has_pooling}},
      {"resample2d", {"Resize", real_types, resample, has_resample}},

      {"softmax", {"Softmax", real_types, softmax}},
      {"batchNormalization",
       {"BatchNormalization", real_types, batch_normalization,
        [](const Node& node) { return options<ops::BatchNormalization>(node).axis == 1; }}},
      {"instanceNormalization",
       {"InstanceNormalization", real_types, instance_normalization,
        [](const Node& node) { return options<ops::InstanceNormalization>(node).layout == InputLayout::nchw; }}},
      {"layerNormalization", {"LayerNormalization", real_types, layer_normalization, has_layer_normalization}},
      {"reduceL1", {"ReduceL1", real_types, reduction, reduces_an_axis}},
      {"reduceL2", {"ReduceL2", real_types, reduction, reduces_an_axis}},
      {"reduceLogSum", {"ReduceLogSum", real_types, reduction, reduces_an_axis}},
      {"reduceLogSumExp", {"ReduceLogSumExp", real_types, reduction, reduces_an_axis}},
      {"reduceMax", {"ReduceMax", signed_arithmetic_types, reduction, reduces_an_axis}},
      {"reduceMean", {"ReduceMean", real_types, reduction, reduces_an_axis}},
      {"reduceMin", {"ReduceMin", signed_arithmetic_types, reduction, reduces_an_axis}},
      {"reduceProduct", {"ReduceProd", signed_arithmetic_types, reduction, reduces_an_axis}},
      {"reduceSum", {"ReduceSum", signed_arithmetic_types, reduction, reduces_an_axis}},
      {"reduceSumSquare", {"ReduceSumSquare", real_types, reduction, reduces_an_axis}},
      {"argMin", {"ArgMin", signed_arithmetic_types, arg_min_max}},
      {"argMax", {"ArgMax", signed_arithmetic_types, arg_min_max}},
      {"cumulativeSum", {"CumSum", signed_arithmetic_types, cumulative_sum}},

      {"gather", {"Gather", any_type, gather, [](const Node& node) { return node.operands[1].type() != uint64; }}},
      {"pad", {"Pad", real_types, pad, has_mirror_or_edge}},
      {"quantizeLinear", {"QuantizeLinear", {float32}, quantization, has_quantization}},
      {"dequantizeLinear",
       {"DequantizeLinear", {int4, uint4, int8, uint8, int16, uint16, int32}, quantization, has_dequantization}},
      {ops::DynamicQuantize::definition.name, {"DynamicQuantizeLinear", {float32}, dynamic_quantization}},
      {"integer_product", {"MatMulInteger", {int8, uint8}, integer_product, has_integer_product}},
  };
  return table;
}

}  // namespace

bool has_operator(const Node& node) { return exporter::has_counterpart(counterparts(), node); }

Tensor write_operator(Emitter& out, const Node& node) {
  const Counterpart& counterpart = counterparts().at(node.name());
  return counterpart.write(out, node, counterpart.type);
}

}  // namespace weft::onnx
