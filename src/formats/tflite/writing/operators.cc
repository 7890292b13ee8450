// The operators that LiteRT has nearly as they are.
#include <algorithm>

#include "export/emit.h"
#include "formats/tflite/writer.h"
#include "formats/tflite/writing/emitter.h"
#include "ir/tape.h"
#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "ops/normalization.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/shaping.h"

namespace weft::tflite::emitting {
namespace {

using exporter::options;
using ir::Node;
using ir::Value;

int32_t window_field(ir::Dim number) {
  return exporter::checked_cast<int32_t>(number.force(), "a number of its window");
}

Handle matmul(Emitter& out, const Node& node, Builtin code) {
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

// The file has 32 bits for each number, but a convolution's kernels keep only 16.
int32_t short_field(ir::Dim number) {
  return exporter::checked_cast<int16_t>(window_field(number), "a number of its window");
}

// Fields with the padding and the strides. `image` is padded with `value` if they cannot say how.
template <class Fields>
Fields slide_over(Emitter& out, const Node& node, Handle& image, Scalar value, bool may_name_padding = true) {
  const ops::Window window = exporter::window_of(node);
  const bool is_same = may_name_padding && is_same_padding(node);
  if (!is_same) image = out.pad(image, padding_of(node), value);
  return {{},
          is_same ? wire::Padding::same : wire::Padding::valid,
          window_field(window[1].stride),
          window_field(window[0].stride)};
}

Scalar zero_of(const Handle& x) {
  return Scalar::from_integer(x.type, x.quantization.scales.empty() ? 0 : x.quantization.zero_points[0]);
}

bool has_convolution(const Node& node) {
  const auto& op = options<ops::Conv2d>(node);
  const bool is_ordinary = op.filter_layout == Conv2dFilterLayout::ohwi && op.groups == 1;
  const bool is_depthwise = op.filter_layout == Conv2dFilterLayout::ihwo && same(node.operands[1].size(0), 1);
  return op.input_layout == InputLayout::nhwc && node.operands[0].rank() == 4 && (is_ordinary || is_depthwise);
}

template <class Fields>
Draft draft_convolution(Emitter& out, const Node& node, Builtin code, std::vector<Handle> x,
                        wire::Activation activation) {
  const ops::Window window = exporter::window_of(node);
  auto fields = slide_over<Fields>(out, node, x[0], zero_of(x[0]));
  short_field(std::max(fields.stride_x, fields.stride_y));
  fields.activation = activation;
  fields.dilation_x = short_field(window[1].dilation);
  fields.dilation_y = short_field(window[0].dilation);
  if constexpr (requires { fields.multiplier; })
    fields.multiplier = short_field(Value(node).size(3) / options<ops::Conv2d>(node).groups);
  return {code, x, fields};
}

// What the named paddings cut from the beginning of each axis.
std::optional<wire::Padding> transposed_padding(const Node& node) {
  const ops::Window window = exporter::window_of(node);
  const auto cuts_as = [&](wire::Padding padding) {
    return std::ranges::all_of(std::array{0, 1}, [&](int index) {
      const ops::Slide& slide = window[index];
      const ir::Dim length = Value(node).size(1 + index);
      const ir::Dim steps =
          padding == wire::Padding::same ? divide_up(length, slide.stride) : (length - slide.size) / slide.stride + 1;
      return slide.dilation == 1 && same(steps, node.operands[0].size(1 + index)) &&
             same(slide.before, max((steps - 1) * slide.stride + slide.size - length, 0) / 2);
    });
  };
  for (const wire::Padding padding : wire::EnumValuesPadding()) {
    if (cuts_as(padding)) return padding;
  }
  return std::nullopt;
}

bool has_transposed_convolution(const Node& node) {
  const auto& op = options<ops::ConvTranspose2d>(node);
  return op.input_layout == InputLayout::nhwc && op.filter_layout == ConvTranspose2dFilterLayout::ohwi &&
         op.groups == 1 && node.operands[0].rank() == 4 && transposed_padding(node);
}

Handle window(Emitter& out, const Node& node, Builtin) {
  const Value result(node);
  // Only a maximum is the same on bytes.
  const bool keeps_bytes = out.is_scaled(result);
  std::vector x{keeps_bytes ? out.held(node.operands[0]) : out.cast(out.tensor(node.operands[0]), float32)};
  if (node.as<ops::Pool2d>() == nullptr) {
    x.push_back(out.tensor(node.operands[1]));
    x.push_back(result.operand(2) ? out.tensor(result.operand(2)) : out.number(Scalar(), {result.size(3).force()}));
  }
  const Draft draft = draft_window(out, node, x);
  const Handle y = out.apply(draft.code, draft.inputs, x[0].type, sizes_of(result), draft.options);
  return keeps_bytes ? y : out.cast(y, carried_as(result.type()));
}

Handle resize(Emitter& out, const Node& node, Builtin) {
  const Draft draft = draft_resize(out, node, out.held(node.operands[0]));
  return out.finish(Value(node), draft.code, draft.inputs, draft.options);
}

bool has_resize(const Node& node) {
  return node.operands[0].type() == float32 ||
         options<ops::ResizeImage>(node).mode == InterpolationMode::nearest_neighbor;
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

// Along axes

bool has_softmax(const Node& node) { return options<ops::Softmax>(node).axis == node.operands[0].rank() - 1; }

Handle softmax(Emitter& out, const Node& node, Builtin code) {
  return out.finish(Value(node), code, {out.tensor(node.operands[0])}, wire::SoftmaxFieldsT{{}, 1});
}

bool has_reduction(const Node& node) {
  return exporter::reduces_an_axis(node) && node.operands[0].rank() <= delegated_rank;
}

Handle reduction(Emitter& out, const Node& node, Builtin code) {
  const ops::Axes axes = exporter::reduced_axes(node);
  return out.finish(Value(node), code,
                    {out.is_scaled(Value(node)) ? out.held(node.operands[0]) : out.tensor(node.operands[0]),
                     out.list({axes.begin(), axes.end()})},
                    wire::ReduceFieldsT{{}, options<ops::Reduce>(node).keep_dimensions});
}

Handle arg_min_max(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::ArgMinMax>(node);
  const Value x = node.operands[0];
  const wire::Type type = wire_type(op.output_data_type);
  const Handle position =
      out.apply(code, {out.held(x), out.list({op.axis})}, op.output_data_type,
                ir::Sizes()(ops::reduced_shape(x.shape(), {op.axis}, false)),
                code == Builtin::ARG_MAX ? Options(wire::ArgMaxFieldsT{{}, type}) : wire::ArgMinFieldsT{{}, type});
  return out.reshape(position, ir::Sizes()(node.results[0].shape));
}

Handle cumulative_sum(Emitter& out, const Node& node, Builtin code) {
  const auto& op = options<ops::CumulativeSum>(node);
  return out.finish(Value(node), code, {out.tensor(node.operands[0]), out.list({op.axis}, Sizes())},
                    wire::CumsumFieldsT{{}, op.exclusive, op.reversed});
}

// Its lowering would double the rank.
Handle tile(Emitter& out, const Node& node, Builtin code) {
  return out.finish(Value(node), code,
                    {out.tensor(node.operands[0]), out.list(ir::Sizes()(options<ops::Tile>(node).repetitions))});
}

bool has_tile(const Node& node) { return 2 * Value(node).rank() > delegated_rank; }

struct Counterpart {
  Builtin code;
  TypeSet types;  // Of the first operand.
  Handle (*write)(Emitter&, const Node&, Builtin);
  bool (*fits)(const Node&) = nullptr;
};

const std::map<std::string_view, Counterpart>& counterparts() {
  constexpr TypeSet numbers{float32, int32, int64};
  constexpr TypeSet bytes{int8, uint8};
  static const std::map<std::string_view, Counterpart> table{
      {"matmul", {Builtin::BATCH_MATMUL, {float32}, matmul, has_matmul}},
      {"conv2d", {Builtin::CONV_2D, {float32}, window, has_convolution}},
      {"averagePool2d", {Builtin::AVERAGE_POOL_2D, {float32}, window, has_pooling}},
      {"maxPool2d", {Builtin::MAX_POOL_2D, bytes | TypeSet{float32}, window, has_pooling}},
      {"convTranspose2d", {Builtin::TRANSPOSE_CONV, {float32}, window, has_transposed_convolution}},
      {"resize_image", {Builtin::RESIZE_BILINEAR, bytes | TypeSet{float32}, resize, has_resize}},
      {"softmax", {Builtin::SOFTMAX, {float32}, softmax, has_softmax}},
      {"reduceMean", {Builtin::MEAN, {float32}, reduction, has_reduction}},
      {"reduceSum", {Builtin::SUM, numbers, reduction, has_reduction}},
      {"reduceProduct", {Builtin::REDUCE_PROD, numbers, reduction, has_reduction}},
      {"reduceMax", {Builtin::REDUCE_MAX, numbers | bytes, reduction, has_reduction}},
      {"reduceMin", {Builtin::REDUCE_MIN, numbers | bytes, reduction, has_reduction}},
      {"argMax", {Builtin::ARG_MAX, bytes | TypeSet{float32, int32}, arg_min_max}},
      {"argMin", {Builtin::ARG_MIN, bytes | TypeSet{float32, int32}, arg_min_max}},
      {"cumulativeSum", {Builtin::CUMSUM, numbers, cumulative_sum}},
      {"tile", {Builtin::TILE, any_type, tile, has_tile}},
  };
  return table;
}

bool is_integer_operator(const Node& node) {
  return node.as<ops::Quantized>() != nullptr || node.as<ops::LookUp>() != nullptr;
}

}  // namespace

bool has_operator(const Node& node) {
  return exporter::has_counterpart(counterparts(), node) || is_integer_operator(node);
}

Handle write_operator(Emitter& out, const Node& node) {
  if (is_integer_operator(node)) return write_integer_operator(out, node);
  const Counterpart& counterpart = counterparts().at(node.name());
  return counterpart.write(out, node, counterpart.code);
}

Draft draft_window(Emitter& out, const Node& node, std::vector<Handle> x, wire::Activation activation) {
  const ops::Window window = exporter::window_of(node);
  if (const auto* op = node.as<ops::Conv2d>()) {
    return op->filter_layout == Conv2dFilterLayout::ihwo
               ? draft_convolution<wire::DepthwiseFieldsT>(out, node, Builtin::DEPTHWISE_CONV_2D, x, activation)
               : draft_convolution<wire::ConvolutionFieldsT>(out, node, Builtin::CONV_2D, x, activation);
  }
  if (node.as<ops::ConvTranspose2d>() != nullptr) {
    return {Builtin::TRANSPOSE_CONV,
            {out.list(sizes_of(Value(node))), x[1], x[0], x[2]},
            wire::TransposedFieldsT{{},
                                    transposed_padding(node).value(),
                                    short_field(window[1].stride),
                                    short_field(window[0].stride),
                                    activation}};
  }
  const auto& op = options<ops::Pool2d>(node);
  const bool is_max = op.kind == ops::Pooling::max;
  auto fields = slide_over<wire::PoolFieldsT>(out, node, x[0], is_max ? Scalar::lowest(x[0].type) : zero_of(x[0]),
                                              !op.counts_padding);
  fields.size_x = window_field(window[1].size);
  fields.size_y = window_field(window[0].size);
  fields.activation = activation;
  return {is_max ? Builtin::MAX_POOL_2D : Builtin::AVERAGE_POOL_2D, x, fields};
}

Draft draft_resize(Emitter& out, const Node& node, const Handle& image) {
  const auto& op = options<ops::ResizeImage>(node);
  const std::vector inputs{image, out.list({op.height.force(), op.width.force()})};
  if (op.mode == InterpolationMode::linear)
    return {Builtin::RESIZE_BILINEAR, inputs, wire::BilinearFieldsT{{}, 0, 0, op.aligns_corners, op.has_half_pixels}};
  return {Builtin::RESIZE_NEAREST_NEIGHBOR, inputs, wire::NearestFieldsT{{}, op.aligns_corners, op.has_half_pixels}};
}

}  // namespace weft::tflite::emitting
