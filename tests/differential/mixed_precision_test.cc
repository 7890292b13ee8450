// Gemms of quantised tensors, of compressed weights, and in bfloat16.
#include <gtest/gtest.h>

#include "backends/cpu/compile/pipeline.h"
#include "differential/compare.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/fixed_point.h"
#include "ops/matrix.h"
#include "ops/quantized.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

// `channels` is the shape of a zero point that does not vary along the sums.
Value centred(Maker& maker, Value bytes, const Shape& channels) {
  const Value wide = cast(bytes, int32);
  switch (maker.below(4)) {
    case 0:
      return wide;
    case 1:
      return wide - cast(maker.input(bytes.type(), {}), int32);
    case 2:
      return wide - cast(maker.constant(bytes.type(), channels), int32);
    default:
      return wide - Scalar::from_integer(uint8, maker.below(256)).cast(bytes.type()).cast(int32);
  }
}

Value bytes(Maker& maker, const Shape& shape) { return maker.tensor(maker.of({int8, uint8}), shape); }

Value rescaled(Maker& maker, Value sums) {
  const auto term = [&] { return maker.tensor(int64, maker.one_in(2) ? Shape() : Shape{sums.shape().back()}); };
  const Value x = maker.one_in(3) ? cast(sums, int64) - 3.0 : cast(sums, int64);
  const Value rounding = maker.one_in(2) ? term() : select(map(ScalarOp::less, {x, 0.0}), term(), -77.0);
  const Value scaled =
      map(ScalarOp::shift_right, {x * term() + rounding, maker.one_in(2) ? ir::MapOperand(term()) : 9.0});
  return cast(min(max(maker.one_in(2) ? scaled + 5.0 : scaled, -300.0), 200.0), maker.of({int8, uint8, int32}));
}

Value finish_sums(Maker& maker, Value sums) {
  switch (maker.below(6)) {
    case 0:
      return sums;
    case 1:
      return sums + maker.tensor(int32, sums.shape());
    case 2:
      return sums + cast(iota(maker.graph, sums.shape(), maker.below(sums.rank())), int32);
    case 3:
      return cast(map(ScalarOp::round_even, cast(sums, float32) * 0x1p-9), int8);
    default:
      return rescaled(maker, sums);
  }
}

Value product(Maker& maker, const Shape& result) {
  const ir::Dim depth = maker.one_in(3) ? maker.size(0, 40) : maker.width(200);
  const Shape batch = maker.one_in(2) ? Shape{1} : Shape{result[0]};
  return ir::apply(ops::Matmul{}, {centred(maker, bytes(maker, {result[0], result[1], depth}), {result[1], 1}),
                                   centred(maker, bytes(maker, {batch[0], depth, result[2]}), {result[2]})});
}

std::vector<Value> products(Maker& maker) {
  const Shape shape{maker.size(1, 2), maker.size(0, maker.one_in(6) ? 300 : 20),
                    maker.one_in(4) ? maker.size(1, 70) : maker.width(150)};
  const Value sums = product(maker, shape);
  if (maker.one_in(6)) return {sums, finish_sums(maker, sums)};
  return {finish_sums(maker, maker.one_in(4) ? sums - product(maker, shape) : sums)};
}

std::vector<Value> convolution(Maker& maker) {
  const bool is_depthwise = maker.one_in(3);
  const int64_t groups = is_depthwise ? maker.width(90) : maker.of({1, 1, 1, 3});
  const int64_t depth = is_depthwise ? 1 : maker.width(40);
  const int64_t outputs = groups * (is_depthwise ? maker.of({1, 1, 1, 2}) : maker.width(70 / groups));
  const ir::Dim height = maker.size(5, 9);
  const ir::Dim width = maker.size(5, 9);
  const Value image = maker.one_in(3) ? bytes(maker, {1, groups * depth, height, width})
                                      : transpose(bytes(maker, {2, height, width, groups * depth}), {0, 3, 1, 2});
  const Value filter = bytes(maker, {outputs, depth, maker.between(1, 3), maker.between(1, 3)});
  const ops::Conv2d op{Shape{maker.below(3), maker.below(2), maker.below(2), maker.below(3)},
                       std::vector<int64_t>{maker.between(1, 2), maker.between(1, 2)},
                       std::vector<int64_t>{1, maker.between(1, 2)}, groups};
  const Shape channels = groups > 1 ? Shape() : Shape{outputs, 1, 1, 1};
  return {finish_sums(maker, ir::apply(op, {centred(maker, image, {}), centred(maker, filter, channels),
                                            maker.one_in(2) ? maker.constant(int32, {outputs}) : Value()}))};
}

TEST(RandomGraphs, ByteProducts) { expect_like_reference(80, products, Data::extremes); }
TEST(RandomGraphs, ByteConvolutions) { expect_like_reference(80, convolution, Data::extremes); }

// Its factors are about `usual`, or now and then so large that results saturate.
Value rescale(Maker& maker, Value x, DataType type, double usual) {
  const int64_t count = maker.one_in(2) ? 1 : x.shape().back().force();
  const double largest = maker.one_in(8) ? 300 * usual : usual;
  std::vector<ops::FixedPoint> factors;
  for (int64_t at = 0; at < count; ++at)
    factors.push_back(ops::FixedPoint::of(largest * static_cast<double>(maker.between(1, 64)) / 64));
  ops::Rescale op{type, x.type() == int32 ? 0 : maker.below(100), type == int32 ? 0 : maker.below(100),
                  !maker.one_in(3)};
  if (maker.one_in(3)) op.low = op.output_zero;
  return op.apply(x, factors);
}

TEST(RandomGraphs, FixedPointScaling) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(maker.of({int32, int16, int8}), {maker.size(1, 40), maker.width(70)});
    return std::vector{rescale(maker, x, maker.of({int32, int16, int8, uint8}), maker.one_in(2) ? 0.01 : 2)};
  };
  expect_like_reference(60, recipe, Data::extremes);
}

// A convolution and perhaps a residual, as a .tflite file has them. Rows of few channels are requantised several at
// once.
// As in an SVDF layer.
TEST(RandomGraphs, FixedPointSumsOfInt16) {
  const auto recipe = [](Maker& maker) {
    const ir::Shape shape{maker.size(1, 9), maker.width(90)};
    const Value sums =
        reduce(ir::Combiner::sum, cast(maker.input(int16, shape), int32) * maker.tensor(int32, shape), {0});
    const ops::Rescale op{maker.of({int16, uint8})};
    return std::vector{op.apply(sums, maker.of({1e-9, 3e-5, 0.3, 0.7, 5.0}))};
  };
  for (const Data data : {Data::integers, Data::extremes}) expect_like_reference(30, recipe, data);
}

TEST(RandomGraphs, FixedPointLayers) {
  const auto recipe = [](Maker& maker) {
    const DataType type = maker.of({int8, uint8});
    const auto scaled = [&](Value x, float scale) {
      const int64_t zero = maker.one_in(3) ? Scalar::lowest(type).integer() : maker.below(100);
      return ops::QuantizedValue{x, ops::per_tensor(scale * static_cast<float>(maker.between(10, 20)), zero)};
    };
    const int64_t channels = maker.one_in(2) ? maker.of({2, 4, 8, 16}) : maker.width(90);
    const bool is_depthwise = maker.one_in(3);
    const int64_t depth = is_depthwise ? channels : maker.of({1, 2, 3, 5, 8, 16, 24});
    const Value image = maker.input(type, {1, maker.size(4, 9), maker.of({8, 8, 7, 61}), depth});
    ops::QuantizedValue filter = scaled(maker.constant(type, {channels, 3, 3, is_depthwise ? 1 : depth}), 1e-4F);
    if (type == int8) {
      filter.quantization = {{}, std::vector<int64_t>(channels)};
      for (int64_t at = 0; at < channels; ++at)
        filter.quantization.scales.push_back(1e-4F * static_cast<float>(maker.between(5, 20)));
    }
    const ops::Conv2d convolution{.padding = Shape(4, 1),
                                  .groups = is_depthwise ? channels : 1,
                                  .input_layout = InputLayout::nhwc,
                                  .filter_layout = Conv2dFilterLayout::ohwi};
    const ops::Quantized layer{convolution, type, scaled({}, 0.005F).quantization,
                               maker.one_in(2) ? ops::Bounds{0, 6} : ops::Bounds()};
    const Value y = layer.apply({scaled(image, 0.003F), filter, {cast(maker.constant(int16, {channels}), int32)}});
    if (maker.one_in(2)) return std::vector{y};
    const ops::Quantized sum{ops::elementwise(maker.one_in(3) ? "sub" : "add"), type, scaled({}, 0.008F).quantization};
    return std::vector{sum.apply({{y, layer.result}, scaled(maker.input(type, y.shape()), 0.005F)})};
  };
  expect_like_reference(120, recipe);
}

Value constant(Maker& maker, DataType type, const Shape& shape) {
  return bit_width(type) == 4 ? cast(maker.constant(int8, shape), type) : maker.constant(type, shape);
}

// A power of two, so that products stay exact.
Value scales(Maker& maker, DataType type, const Shape& shape) {
  const Value is_small = map(ScalarOp::less, {maker.constant(int8, shape), 0.0});
  return select(is_small, Scalar::from_real(type, 0.25), Scalar::from_real(type, 2));
}

Value dequantized(Maker& maker, Value codes, const Shape& parameters, DataType type = float32) {
  const Value zeros = maker.one_in(2)
                          ? constant(maker, codes.type(), parameters)
                          : fill(maker.graph, Scalar::from_integer(codes.type(), maker.below(4)), parameters);
  return ir::apply(ops::DequantizeLinear{}, {codes, scales(maker, type, parameters), zeros});
}

std::vector<Value> dequantized_layer(Maker& maker) {
  const int64_t groups = maker.of({1, 1, 2, 20});
  const int64_t depth = groups == 20 ? 1 : maker.width(24);
  const int64_t outputs = groups * (groups == 20 ? 1 : maker.width(80));
  const Value image = dequantized(maker, bytes(maker, {1, groups * depth, maker.size(3, 8), 5}), {1, 1, 1, 1});
  const Value filter = dequantized(maker, maker.constant(int8, {outputs, depth, 3, maker.of({1, 3})}),
                                   {maker.one_in(2) ? outputs : 1, 1, 1, 1});
  const Value y = ir::apply(ops::Conv2d{.padding = Shape{1, 1, 0, 1}, .groups = groups},
                            {image, filter, maker.constant(float32, {outputs})});
  if (maker.one_in(4)) return {y};
  // A residual block, with parameters that are plain numbers, as in a file.
  const DataType type = maker.of({int8, uint8});
  const auto with_parameters = [&](const auto& op, Value x) {
    return ir::apply(op, {x, fill(maker.graph, Scalar::from_real(float32, maker.of({0.125, 0.5, 4.0})), Shape(4, 1)),
                          fill(maker.graph, Scalar::from_integer(type, maker.below(100)), Shape(4, 1))});
  };
  Value sum = y;
  if (maker.one_in(2)) {
    const Value other = transpose(maker.input(type, {1, y.size(2), y.size(3), outputs}), {0, 3, 1, 2});
    sum = with_parameters(ops::DequantizeLinear{}, with_parameters(ops::QuantizeLinear{}, y));
    sum = sum + with_parameters(ops::DequantizeLinear{}, other);
  }
  const Value stored = with_parameters(ops::QuantizeLinear{}, maker.one_in(2) ? sum : min(max(sum, 0.0), 50.0));
  if (maker.one_in(2)) return {stored};
  const Value next = dequantized(maker, maker.constant(int8, {5, outputs, 1, 1}), {1, 1, 1, 1});
  return {ir::apply(ops::Conv2d{}, {with_parameters(ops::DequantizeLinear{}, stored), next})};
}

std::vector<Value> weight_only_matmul(Maker& maker, DataType stored) {
  const int64_t blocks = maker.of({1, 1, 2, 5});
  const int64_t depth = blocks > 1 ? blocks * maker.of({8, 32, 128}) : 15 + maker.width(maker.one_in(4) ? 1100 : 100);
  const int64_t columns = 15 + maker.width(140);
  const bool is_transposed = maker.one_in(2);
  const auto shape = [&](int64_t down, int64_t across) {
    return is_transposed ? Shape{across, down} : Shape{down, across};
  };
  Value weights = constant(maker, stored, shape(depth, columns));
  weights = is_float(stored) ? cast(weights, float32)
                             : dequantized(maker, weights, shape(blocks, maker.one_in(4) ? 1 : columns));
  const Value x = maker.tensor(float32, {maker.of({1, 1, 2}), maker.size(0, maker.of({2, 4, 30})), depth});
  const Value y = ir::apply(ops::Matmul{}, {x, is_transposed ? transpose(weights, {1, 0}) : weights}) +
                  maker.constant(float32, {columns});
  return {maker.one_in(2) ? y : max(y + maker.input(float32, y.shape()), 0.0)};
}

Recipe weight_only_matmuls(std::initializer_list<DataType> given) {
  return [types = std::vector(given)](Maker& maker) {
    return weight_only_matmul(maker, types[maker.below(std::ssize(types))]);
  };
}

std::vector<Value> wide_layer(Maker& maker) {
  const int64_t depth = maker.of({3, 64, 65, 70});
  const int64_t side = depth == 3 ? 7 : maker.of({1, 3});
  const Value x = maker.input(float32, {1, depth, maker.size(7, 9), 7});
  const Value filter = maker.constant(float32, {63 + maker.width(70), depth, side, side});
  const Value y = ir::apply(
      ops::Conv2d{.padding = Shape{side / 2, side / 2, 0, side / 2}, .strides = ops::Integers{2, 1}}, {x, filter});
  const Value z = maker.one_in(2) ? y : max(y + maker.tensor(float32, y.shape()), 0.0);
  return {maker.one_in(2) ? z : cast(z, bfloat16)};
}

TEST(RandomGraphs, DequantizedConvolutions) {
  expect_like_reference(40, dequantized_layer, Data::integers, {.precision = Precision::standard});
}

// These scales are no powers of two, so merging them may move a result that is near a tie by one step.
TEST(RandomGraphs, MergedScales) {
  const auto recipe = [](Maker& maker) {
    const auto with = [&](const auto& op, Value x, DataType type, double scale, int64_t zero) {
      return ir::apply(op, {x, fill(maker.graph, Scalar::from_real(float32, scale), {1, 1}),
                            fill(maker.graph, Scalar::from_integer(type, zero), {1, 1})});
    };
    const DataType type = maker.of({int8, uint8});
    const Shape shape{maker.size(1, 40), maker.width(100)};
    const Value a = with(ops::DequantizeLinear{}, maker.input(uint8, {shape[0], 30}), uint8, 0.013, 120);
    const Value b = with(ops::DequantizeLinear{}, maker.constant(int8, {30, shape[1]}), int8, 0.0071, 0);
    Value y = ir::apply(ops::Matmul{}, {a, b});
    if (maker.one_in(2)) {
      y = with(ops::DequantizeLinear{}, with(ops::QuantizeLinear{}, y, type, 0.043, 60), type, 0.043, 60);
      y = y + with(ops::DequantizeLinear{}, maker.input(type, shape), type, 0.021, maker.below(100));
    }
    if (maker.one_in(2)) y = min(max(y, -0.3), 4.1);
    return std::vector{with(ops::QuantizeLinear{}, y, type, 0.057, maker.below(100))};
  };
  expect_like_reference(24, recipe, Data::extremes, {.absolute = 1, .precision = Precision::standard});
}

TEST(RandomGraphs, CompressedWeights) {
  expect_like_reference(72, weight_only_matmuls({float16, bfloat16, int8, uint8, int4, uint4}), Data::integers,
                        {.precision = Precision::standard});
}

// bfloat16 holds small integers exactly.
TEST(RandomGraphs, Bfloat16Convolutions) {
  expect_like_reference(20, wide_layer, Data::integers, {.precision = Precision::bf16});
}

TEST(MixedPrecision, NeedsNoOtherRewrite) {
  for (const std::string_view name : cpu::optional_rewrites()) {
    for (const Recipe& recipe : {Recipe(convolution), Recipe(dequantized_layer), weight_only_matmuls({int4})}) {
      expect_like_reference(2, recipe, Data::integers,
                            {.precision = Precision::standard, .skipped = {std::string(name)}});
    }
  }
}

}  // namespace
}  // namespace weft::differential
