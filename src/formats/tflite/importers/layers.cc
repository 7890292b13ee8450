// Convolutions, matmuls, pooling, resizing and normalisation. Images are nhwc.
#include <cstring>

#include "formats/tflite/importers/importers.h"
#include "ops/convolution.h"
#include "ops/host/fft.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/resampling.h"
#include "ops/slicing.h"
#include "ops/window.h"

namespace weft::tflite {
namespace {

using ops::Integers;

// A beginning and an end for each spatial axis of `image`.
Shape padding_for(wire::Padding padding, const Shape& image, const Shape& sizes, const Integers& strides,
                  const std::optional<Integers>& dilations = {}) {
  Shape amounts;
  for (size_t axis = 1; const ops::Slide& slide : ops::make_window(sizes, {}, strides, dilations)) {
    const Dim length = image[axis++];
    const Dim reach = (divide_up(length, slide.stride) - 1) * slide.stride + slide.span();
    const Dim total = padding == wire::Padding::same ? max(reach - length, 0) : 0;
    amounts.insert(amounts.end(), {total / 2, total - total / 2});
  }
  return amounts;
}

Value integer_product(const ir::Operation& operation, Value bytes, const ir::MapOperand& zero,
                      const QuantizedValue& weights) {
  // A zero point for each image could not stand in for the padding of all, so those sums are of whole floats.
  const bool is_exact =
      !zero.value() || operation.as<ops::Conv2d>() == nullptr || static_cast<bool>(bytes.size(0) == 1);
  const DataType type = is_exact ? int32 : float32;
  const Value centred = cast(bytes, type) - (zero.value() ? cast(zero.value(), type) : zero);
  return cast(ir::apply(operation, {centred, ops::centred(weights, type)}), float32);
}

// With the bias and the activation. `weights` has the result's channels on `channel_axis`.
Value layer(const Call& call, const ir::Operation& operation, const QuantizedValue& x, const QuantizedValue& weights,
            int channel_axis, const QuantizedValue& bias, wire::Activation activation, bool is_asymmetric) {
  check(weights.quantization.scales.size() <= 1 || weights.quantization.axis == channel_axis,
        "the weights have scales along axis {}, and not for each output channel", weights.quantization.axis);
  if (x.is_quantized() || !weights.is_quantized())
    return call.compute(operation, bias.value ? std::vector{x, weights, bias} : std::vector{x, weights}, activation);
  const Value sums =
      float_product(operation, x.value, weights, is_asymmetric, operation.as<ops::Matmul>() ? x.value.rank() - 1 : 1);
  return call.stored(bias.value ? apply_named("add", {sums, ops::dequantized(bias)}) : sums, activation);
}

template <class Fields>
Results convolve(const Call& call) {
  constexpr bool is_depthwise = std::is_same_v<Fields, wire::DepthwiseFieldsT>;
  const auto fields = call.fields<Fields>();
  const Value image = call.input(0, 4);
  const Value filter = call.input(1, 4);
  const Integers strides{fields.stride_y, fields.stride_x};
  const Integers dilations{fields.dilation_y, fields.dilation_x};
  const int64_t groups = (is_depthwise ? image.size(3) : image.size(3) / max(filter.size(3), 1)).force();
  const ops::Conv2d convolution{
      padding_for(fields.padding, image.shape(), ops::sizes_of(filter, {1, 2}), strides, dilations),
      strides,
      dilations,
      groups,
      InputLayout::nhwc,
      is_depthwise ? Conv2dFilterLayout::ihwo : Conv2dFilterLayout::ohwi};
  // A hybrid convolution says nothing of how it rounds its image. The kernel goes by its filter.
  const QuantizedValue weights = call.operand(1);
  const std::vector<float>& scales = weights.quantization.scales;
  const bool is_asymmetric =
      is_depthwise || groups > 1 || std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return layer(call, convolution, call.operand(0), weights, is_depthwise ? 3 : 0, call.operand(2), fields.activation,
               is_asymmetric);
}

Results convolve_volume(const Call& call) {
  const auto fields = call.fields<wire::VolumeFieldsT>();
  const Integers strides{fields.stride_z, fields.stride_y, fields.stride_x};
  const Integers dilations{fields.dilation_z, fields.dilation_y, fields.dilation_x};
  const Shape padding = padding_for(fields.padding, call.input(0, 5).shape(),
                                    ops::sizes_of(call.input(1, 5), {0, 1, 2}), strides, dilations);
  return layer(call, ops::Conv2d{padding, strides, dilations, 1, InputLayout::nhwc, Conv2dFilterLayout::hwio},
               call.operand(0), call.operand(1), 4, call.operand(2), fields.activation, true);
}

// It starts where the convolution from an image of `sizes` would, and is cut or extended to end at those.
ops::ConvTranspose2d transposed_to(const Shape& sizes, Value image, Value filter, const Shape& padding,
                                   const Integers& strides) {
  ops::ConvTranspose2d op{.padding = padding,
                          .strides = strides,
                          .output_padding = Shape(),
                          .input_layout = InputLayout::nhwc,
                          .filter_layout = ConvTranspose2dFilterLayout::ohwi};
  for (size_t axis = 0; axis < 2; ++axis) {
    const Dim excess =
        (image.shape()[axis + 1] - 1) * strides[axis] + filter.shape()[axis + 1] - padding[2 * axis] - sizes[axis + 1];
    (*op.padding)[2 * axis + 1] = max(excess, 0);
    op.output_padding->push_back(max(-excess, 0));
  }
  return op;
}

Results convolve_transposed(const Call& call) {
  const auto fields = call.fields<wire::TransposedFieldsT>();
  const Shape sizes = call.sizes(0);
  check(sizes.size() == 4, "the result's shape is {}, but must have 4 sizes", sizes);
  const Value filter = call.input(1, 4);
  const Integers strides{fields.stride_y, fields.stride_x};
  const Shape padding = padding_for(fields.padding, sizes, ops::sizes_of(filter, {1, 2}), strides);
  return layer(call, transposed_to(sizes, call.input(2, 4), filter, padding, strides), call.operand(2), call.operand(1),
               0, call.operand(3), fields.activation, true);
}

// MediaPipe's. Its fields are three int32, as they lie in memory.
Results convolve_transposed_with_bias(const Call& call) {
  struct {
    int32_t padding, stride_x, stride_y;
  } fields{};
  constexpr int32_t same = 1;
  check(call.op().custom_fields.size() >= sizeof(fields), "its options are cut short");
  std::memcpy(&fields, call.op().custom_fields.data(), sizeof(fields));
  const Value image = call.input(0, 4);
  const Value filter = call.input(1, 4);
  const Integers strides{fields.stride_y, fields.stride_x};
  Shape sizes = image.shape();
  Shape padding;
  for (int axis = 1; const ops::Slide& slide : ops::make_window(ops::sizes_of(filter, {1, 2}), {}, strides, {})) {
    const Dim total = fields.padding == same ? max(slide.size - (image.size(axis) - 1) % slide.stride - 1, 0) : 0;
    sizes[axis] = (image.size(axis) - 1) * slide.stride + slide.size - total;
    padding.insert(padding.end(), {total / 2, 0});
    ++axis;
  }
  return layer(call, transposed_to(sizes, image, filter, padding, strides), call.operand(0), call.operand(1), 0,
               call.operand(2), wire::Activation::none, true);
}

Results fully_connected(const Call& call) {
  const auto fields = call.fields<wire::DenseFieldsT>();
  if (fields.shuffling != 0) fail(ErrorKind::unsupported, "shuffled weights are not supported");
  const Value input = call.input(0);
  const Value weights = call.input(1, 2);
  QuantizedValue rows = call.operand(0);
  rows.value = reshaped(rows.value, {-1, weights.size(1)});
  const Value y = layer(call, ops::Gemm{.b_transpose = true}, rows, call.operand(1), 0, call.operand(2),
                        fields.activation, fields.is_asymmetric);
  return fields.keeps_rank && input.rank() > 0
             ? reshaped(y, splice(input.shape(), input.rank() - 1, 1, {weights.size(0)}))
             : y;
}

Results batch_matmul(const Call& call) {
  const auto fields = call.fields<wire::MatmulFieldsT>();
  const auto matrices = [&](int position, bool is_transposed) {
    const int rank = call.input(position).rank();
    check(rank >= 2, "input {} must have rank 2 or more", position);
    QuantizedValue x = call.operand(position);
    Axes order = ops::axis_range(0, rank);
    if (is_transposed) std::swap(order[rank - 2], order[rank - 1]);
    x.value = transpose(x.value, order);
    if (x.quantization.scales.size() > 1) x.quantization.axis = order[x.quantization.axis];
    return x;
  };
  const QuantizedValue b = matrices(1, fields.transposes_b);
  return layer(call, ops::Matmul{}, matrices(0, fields.transposes_a), b, b.value.rank() - 1, {}, wire::Activation::none,
               fields.is_asymmetric);
}

Importer pooling(ops::Pooling kind) {
  return [kind](const Call& call) {
    const auto fields = call.fields<wire::PoolFieldsT>();
    const Shape sizes{fields.size_y, fields.size_x};
    const Integers strides{fields.stride_y, fields.stride_x};
    const ops::Pool2d pool{.kind = kind == ops::Pooling::l2 ? ops::Pooling::average : kind,
                           .window_dimensions = sizes,
                           .padding = padding_for(fields.padding, call.input(0, 4).shape(), sizes, strides),
                           .strides = strides,
                           .layout = InputLayout::nhwc};
    // Unlike WebNN's, it is the root of a mean.
    if (kind == ops::Pooling::l2)
      return call.stored(apply_named("sqrt", {ir::apply(pool, {call.real(0) * call.real(0)})}), fields.activation);
    // The kernels take no notice of the input's scale.
    QuantizedValue image = call.operand(0);
    if (image.is_quantized()) image.quantization = call.result().quantization;
    return call.compute(pool, {image}, fields.activation);
  };
}

template <class Fields>
Importer resizing(InterpolationMode mode) {
  return [mode](const Call& call) {
    const auto fields = call.fields<Fields>();
    const Shape sizes = call.sizes(1);
    check(sizes.size() == 2, "the size is {}, but must be a height and a width", sizes);
    const ops::ResizeImage resize{mode, sizes[0], sizes[1], fields.aligns_corners, fields.has_half_pixels};
    if (mode == InterpolationMode::nearest_neighbor) return ir::apply(resize, {call.input(0)});
    return call.compute(resize, {{call.input(0), call.result().quantization}});
  };
}

Results softmax(const Call& call) {
  const ops::Softmax along_rows{call.input(0).rank() - 1};
  const float beta = call.fields<wire::SoftmaxFieldsT>().beta;
  QuantizedValue x = call.operand(0);
  if (beta != 1 && !x.is_quantized()) x.value = x.value * beta;
  for (float& scale : x.quantization.scales) scale *= beta;
  return call.compute(along_rows, {x});
}

Results normalize_l2(const Call& call) {
  const Value x = call.real(0);
  const Value length = ir::apply(ops::Reduce{ops::Reduction::l2, Axes{call.input(0).rank() - 1}, true}, {x});
  return call.stored(x / max(length, 1e-6), call.fields<wire::L2NormFieldsT>().activation);
}

Results normalize_locally(const Call& call) {
  const auto fields = call.fields<wire::LocalNormFieldsT>();
  const Value x = call.input(0, 4);
  const Dim radius = min(fields.radius, x.size(3));
  const ops::Pool2d pool{
      .window_dimensions = Shape{1, 2 * radius + 1}, .padding = Shape{0, 0, radius, radius}, .counts_padding = true};
  const Value means = ir::apply(pool, {apply_named("mul", {x, x})});
  return x * map(ScalarOp::pow, {means * ops::size_like(x, 2 * radius + 1) * fields.alpha + fields.bias, -fields.beta});
}

// The last two axes are cut or padded to the lengths.
Results real_fft(const Call& call) {
  const Value x = call.input(0);
  const Shape lengths = call.sizes(1);
  check(x.rank() >= 2 && lengths.size() == 2 && x.type() == float32, "it takes planes of float32, and two lengths");
  check(lengths[0] > 0 && lengths[1] > 0, "the lengths are {}, but must be positive", lengths);
  Shape after(x.rank());
  for (const int axis : {0, 1}) after[x.rank() - 2 + axis] = lengths[axis] - x.size(x.rank() - 2 + axis);
  const Value planes = ir::apply(ops::Pad{Shape(x.rank()), after}, {x});
  const Value spectrum =
      ir::apply(ops::host::Fft{.axes = 2, .one_sided = true}, {reshaped(planes, joined(planes.shape(), {1}))});
  return Values{take(spectrum, x.rank(), 0), take(spectrum, x.rank(), 1)};
}

}  // namespace

Value float_product(const ir::Operation& operation, Value x, const QuantizedValue& weights, bool is_asymmetric,
                    int batch_axes) {
  check(x.type() == float32, "its input is {}, and has no scale", x.tensor_type());
  if (!weights.is_quantized()) return ir::apply(operation, {x, weights.value});
  const auto extreme = [&](ops::Reduction kind, Value of) {
    return ir::apply(ops::Reduce{kind, ops::axis_range(batch_axes, x.rank()), true}, {of});
  };
  Value scale;
  ir::MapOperand zero = 128.0;
  if (is_asymmetric) {
    const Value low = cast(min(extreme(ops::Reduction::min, x), 0.0), float64);
    const Value step = (cast(max(extreme(ops::Reduction::max, x), 0.0), float64) - low) / 255.0;
    const Value is_flat = map(ScalarOp::equal, {step, 0.0});
    scale = cast(select(is_flat, 1.0, step), float32);
    zero = cast(select(is_flat, 0.0, map(ScalarOp::floor, 0.5 - low / step)), uint8);
  } else {
    const Value range = extreme(ops::Reduction::max, map(ScalarOp::abs, x));
    scale = select(map(ScalarOp::equal, {range, 0.0}), 1.0, range / 127.0);
  }
  // A scale that is a hair smaller takes ties away from zero.
  const Value steps = map(ScalarOp::round_even, x / (scale * (1 - 0x1p-22)));
  const Value rounded = cast(steps + (zero.value() ? cast(zero.value(), float32) : zero), uint8);
  // Old files hold signed weights as uint8.
  QuantizedValue bytes{cast(weights.value, int8), weights.quantization};
  std::ranges::fill(bytes.quantization.zero_points, 0);
  const Value sums = integer_product(operation, rounded, zero, bytes);
  const std::vector<float>& scales = weights.quantization.scales;
  const Constant factors = Constant::copy_of({float32, {std::ssize(scales)}}, std::as_bytes(std::span(scales)));
  return apply_named("mul", {sums, apply_named("mul", {scale, literal(x.graph(), factors)})});
}

Family layer_importers() {
  return {
      {"AVERAGE_POOL_2D", pooling(ops::Pooling::average)},
      {"BATCH_MATMUL", batch_matmul},
      {"CONV_2D", convolve<wire::ConvolutionFieldsT>},
      {"CONV_3D", convolve_volume},
      {"Convolution2DTransposeBias", convolve_transposed_with_bias},
      {"DEPTHWISE_CONV_2D", convolve<wire::DepthwiseFieldsT>},
      {"FULLY_CONNECTED", fully_connected},
      {"L2_NORMALIZATION", normalize_l2},
      {"L2_POOL_2D", pooling(ops::Pooling::l2)},
      {"LOCAL_RESPONSE_NORMALIZATION", normalize_locally},
      {"LOG_SOFTMAX",
       [](const Call& call) { return call.compute(ops::LogSoftmax{call.input(0).rank() - 1}, {call.operand(0)}); }},
      {"MAX_POOL_2D", pooling(ops::Pooling::max)},
      {"RESIZE_BILINEAR", resizing<wire::BilinearFieldsT>(InterpolationMode::linear)},
      {"RESIZE_NEAREST_NEIGHBOR", resizing<wire::NearestFieldsT>(InterpolationMode::nearest_neighbor)},
      {"RFFT2D", real_fft},
      {"SOFTMAX", softmax},
      {"TRANSPOSE_CONV", convolve_transposed},
  };
}

}  // namespace weft::tflite
