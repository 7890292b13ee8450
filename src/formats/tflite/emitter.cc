#include "formats/tflite/emitter.h"

#include <algorithm>

#include "base/error.h"
#include "export/emit.h"
#include "formats/tflite/writer.h"
#include "ir/primitives.h"
#include "ir/tape.h"
#include "ops/lowering.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace weft::tflite {
namespace {

using exporter::options;
using ir::Node;
using ir::Value;

Sizes sizes_of(Value value) { return ir::Sizes()(value.shape()); }

constexpr int8_t same_padding = 0;
constexpr int8_t no_padding = 1;
constexpr int8_t no_activation = 0;

int8_t flag(bool truth) { return truth ? 1 : 0; }
int32_t window_field(ir::Dim number) {
  return exporter::checked_cast<int32_t>(number.force(), "a number of its window");
}

Tensor matmul(Emitter& out, const Node& node, Builtin code) {
  return out.finish(Value(node), code, {out.tensor(node.operands[0]), out.tensor(node.operands[1])});
}

bool has_matmul(const Node& node) {
  return Value(node).rank() <= 5 && node.operands[0].rank() == node.operands[1].rank();
}

// Windows, of an image that is nhwc

// The padding that keeps an image's size at stride 1, with the odd element at the end, is the only one with a name.
bool is_same_padding(const Node& node) {
  const ops::Window window = exporter::exact_window_of(node);
  for (int index = 0; index < 2; ++index) {
    const ops::Slide& slide = window[index];
    const ir::Dim total = max(slide.before + slide.after, 0);
    if (Value(node).size(1 + index) != divide_up(node.operands[0].size(1 + index), slide.stride)) return false;
    if (slide.before != total / 2) return false;
  }
  return true;
}

Sizes padding_of(const Node& node) {
  Sizes amounts{0, 0};
  for (const ops::Slide& slide : exporter::exact_window_of(node)) {
    amounts.insert(amounts.end(), {slide.before.force(), max(slide.after, 0).force()});
  }
  amounts.resize(amounts.size() + 2);
  return amounts;
}

// The first three options of every window, and the image, padded with `value` if they cannot say how.
std::pair<Options, Tensor> slide_over(Emitter& out, const Node& node, double value, bool may_name_padding = true) {
  const ops::Window window = exporter::window_of(node);
  const bool is_same = may_name_padding && is_same_padding(node);
  const Tensor image = out.tensor(node.operands[0]);
  return {{is_same ? same_padding : no_padding, window_field(window[1].stride), window_field(window[0].stride)},
          is_same ? image : out.pad(image, padding_of(node), Scalar::from_real(float32, value))};
}

bool has_convolution(const Node& node) {
  const auto& op = options<ops::Conv2d>(node);
  const bool is_ordinary = op.filter_layout == Conv2dFilterLayout::ohwi && op.groups == 1;
  const bool is_depthwise = op.filter_layout == Conv2dFilterLayout::ihwo && same(node.operands[1].size(0), 1);
  return op.input_layout == InputLayout::nhwc && node.operands[0].rank() == 4 && (is_ordinary || is_depthwise);
}

Tensor convolution(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::Conv2d>(node);
  const Value result(node);
  const ops::Window window = exporter::window_of(node);
  auto [attributes, image] = slide_over(out, node, 0);
  const bool is_depthwise = op.filter_layout == Conv2dFilterLayout::ihwo;
  if (is_depthwise) attributes.emplace_back(window_field(result.size(3) / op.groups));
  attributes.insert(attributes.end(),
                    {no_activation, window_field(window[1].dilation), window_field(window[0].dilation)});
  // The file has 32 bits for each, but the kernels keep only 16.
  for (const auto& attribute : attributes) {
    if (const auto* number = std::get_if<int32_t>(&attribute))
      exporter::checked_cast<int16_t>(*number, "a number of its window");
  }
  const Value bias = result.operand(2);
  const std::vector inputs{image, out.tensor(node.operands[1]),
                           bias ? out.tensor(bias) : out.number(Scalar(), {result.size(3).force()})};
  return out.finish(result, is_depthwise ? Builtin::depthwise_conv_2d : code, inputs, std::move(attributes));
}

bool has_pooling(const Node& node) {
  const auto& op = options<ops::Pool2d>(node);
  if (op.layout != InputLayout::nhwc || node.operands[0].rank() != 4) return false;
  const ops::Window given = exporter::window_of(node);
  if (std::ranges::count(given, 1, &ops::Slide::dilation) != 2) return false;
  if (op.kind == ops::Pooling::max) return true;
  // Zeros that are added to the image count, and SAME's padding does not.
  const auto is_given = [](const ops::Slide& exact, const ops::Slide& slide) {
    return (exact.after <= slide.after).is_certain();
  };
  if (op.counts_padding) return std::ranges::equal(exporter::exact_window_of(node), given, is_given);
  return is_same_padding(node) || std::ranges::max(padding_of(node)) == 0;
}

Tensor pooling(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::Pool2d>(node);
  const ops::Window window = exporter::window_of(node);
  auto [attributes, image] =
      slide_over(out, node, op.kind == ops::Pooling::max ? Scalar::lowest(float32).real() : 0, !op.counts_padding);
  attributes.insert(attributes.end(), {window_field(window[1].size), window_field(window[0].size)});
  return out.finish(Value(node), code, {image}, std::move(attributes));
}

// Along axes

bool has_softmax(const Node& node) { return options<ops::Softmax>(node).axis == node.operands[0].rank() - 1; }

Tensor softmax(Emitter& out, const Node& node, Builtin code) {
  return out.finish(Value(node), code, {out.tensor(node.operands[0])}, {1.0F});
}

bool has_reduction(const Node& node) {
  return exporter::reduces_an_axis(node) && node.operands[0].rank() <= delegated_rank;
}

Tensor reduction(Emitter& out, const Node& node, Builtin code) {
  const ops::Axes axes = exporter::reduced_axes(node);
  return out.finish(Value(node), code, {out.tensor(node.operands[0]), out.list({axes.begin(), axes.end()})},
                    {flag(options<ops::Reduce>(node).keep_dimensions)});
}

Tensor arg_min_max(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::ArgMinMax>(node);
  const Value x = node.operands[0];
  const Tensor position =
      out.apply(code, {out.tensor(x), out.list({op.axis})}, op.output_data_type,
                ir::Sizes()(ops::reduced_shape(x.shape(), {op.axis}, false)), {type_code(op.output_data_type)});
  return out.reshape(position, ir::Sizes()(node.results[0].shape));
}

Tensor cumulative_sum(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::CumulativeSum>(node);
  return out.finish(Value(node), code, {out.tensor(node.operands[0]), out.list({op.axis}, Sizes())},
                    {flag(op.exclusive), flag(op.reversed)});
}

// Its lowering would double the rank.
Tensor tile(Emitter& out, const Node& node, Builtin code) {
  return out.finish(Value(node), code,
                    {out.tensor(node.operands[0]), out.list(ir::Sizes()(options<ops::Tile>(node).repetitions))});
}

bool has_tile(const Node& node) { return 2 * Value(node).rank() > delegated_rank; }

struct Counterpart {
  Builtin code;
  TypeSet types;  // Of the first operand.
  Tensor (*write)(Emitter&, const Node&, Builtin);
  bool (*fits)(const Node&) = nullptr;
};

const std::map<std::string_view, Counterpart>& counterparts() {
  constexpr TypeSet numbers{float32, int32, int64};
  static const std::map<std::string_view, Counterpart> table{
      {"matmul", {Builtin::batch_matmul, {float32}, matmul, has_matmul}},
      {"conv2d", {Builtin::conv_2d, {float32}, convolution, has_convolution}},
      {"averagePool2d", {Builtin::average_pool_2d, {float32}, pooling, has_pooling}},
      {"maxPool2d", {Builtin::max_pool_2d, {float32}, pooling, has_pooling}},
      {"softmax", {Builtin::softmax, {float32}, softmax, has_softmax}},
      {"reduceMean", {Builtin::mean, {float32}, reduction, has_reduction}},
      {"reduceSum", {Builtin::sum, numbers, reduction, has_reduction}},
      {"reduceProduct", {Builtin::reduce_prod, numbers, reduction, has_reduction}},
      {"reduceMax", {Builtin::reduce_max, numbers, reduction, has_reduction}},
      {"reduceMin", {Builtin::reduce_min, numbers, reduction, has_reduction}},
      {"argMax", {Builtin::arg_max, {float32, int32}, arg_min_max}},
      {"argMin", {Builtin::arg_min, {float32, int32}, arg_min_max}},
      {"cumulativeSum", {Builtin::cumsum, numbers, cumulative_sum}},
      {"tile", {Builtin::tile, any_type, tile, has_tile}},
  };
  return table;
}

}  // namespace

DataType carried_as(DataType type) {
  type_code(port_type(type));
  if (type == boolean) return boolean;
  return is_float(type) ? float32 : (type == int64 || type == uint32 ? int64 : int32);
}

void Emitter::input(Value value, const std::string& name) {
  define(value, cast(ModelBuilder::input(name, port_type(value.type()), sizes_of(value)), carried_as(value.type())));
}

// Each output has a tensor of its own, which an operator writes. LiteRT would fold the reshape of a constant, and then
// leave the caller's buffer unwritten.
void Emitter::output(Value value, const std::string& name) {
  const Tensor result = tensor(value);
  const DataType type = port_type(value.type());
  const bool is_scalar = result.shape.empty();
  ModelBuilder::output(name, type != result.type || is_scalar || !result.varies
                                 ? apply(Builtin::cast, {result}, type, result.shape)
                                 : apply(Builtin::reshape, {result, list(result.shape)}, type, result.shape));
}

void Emitter::stand_in(Value value) { define(value, {0, float32, sizes_of(value)}); }

Tensor Emitter::tensor(Value value) {
  const auto* literal = value.as<ir::Literal>();
  if (literal != nullptr && !tensors_.contains(value)) {
    const bool is_number = literal->data.descriptor().element_count() == 1;
    define(value, is_number ? number(literal->data.element(0), sizes_of(value))
                            : cast(constant(literal->data, sizes_of(value)), carried_as(value.type())));
  }
  return tensors_.at(value);
}

Tensor Emitter::number(Scalar value, const Sizes& shape) {
  return constant(Constant::generate({carried_as(value.type()), shape}, [&](int64_t) { return value; }), shape);
}

Tensor Emitter::list(const Sizes& entries, const std::optional<Sizes>& shape) {
  std::vector<int32_t> fields;
  for (const int64_t entry : entries) fields.push_back(exporter::checked_cast<int32_t>(entry, "a size or a step"));
  const Sizes length{std::ssize(entries)};
  return constant(Constant::copy_of({int32, length}, std::as_bytes(std::span(fields))), shape.value_or(length));
}

Tensor Emitter::finish(Value result, Builtin code, const std::vector<Tensor>& inputs, Options options) {
  return apply(code, inputs, carried_as(result.type()), sizes_of(result), std::move(options));
}

Tensor Emitter::cast(const Tensor& x, DataType type) {
  return x.type == type ? x : apply(Builtin::cast, {x}, type, x.shape);
}

Tensor Emitter::reshape(const Tensor& x, const Sizes& shape) {
  if (x.shape == shape) return x;
  // With no second input, and no options, the new shape is a scalar's.
  return apply(Builtin::reshape, shape.empty() ? std::vector{x} : std::vector{x, list(shape)}, x.type, shape);
}

Tensor Emitter::pad(const Tensor& x, const Sizes& amounts, Scalar value) {
  Sizes shape = x.shape;
  for (size_t entry = 0; entry < amounts.size(); ++entry) shape[entry / 2] += amounts[entry];
  if (x.shape == shape) return x;
  return apply(Builtin::pad_v2, {x, list(amounts, Sizes{std::ssize(shape), 2}), number(value)}, x.type, shape);
}

bool has_operator(const Node& node) { return exporter::has_counterpart(counterparts(), node); }

Tensor write_operator(Emitter& out, const Node& node) {
  const Counterpart& counterpart = counterparts().at(node.name());
  return counterpart.write(out, node, counterpart.code);
}

}  // namespace weft::tflite
