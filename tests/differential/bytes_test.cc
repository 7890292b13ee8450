// Quantised networks, whose tensors should stay bytes from layer to layer.
#include <gmock/gmock.h>

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/kernels/gemm/integer_winograd.h"
#include "backends/cpu/kernels/gemm/kernel.h"
#include "differential/compare.h"
#include "harness/patterns.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/resampling.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

// A tensor between two operators of a file. Scales are powers of two, so every engine must give the same bytes.
struct QuantizedTensor {
  Value bytes;
  double scale;
  int64_t zero;

  Value with(const auto& op, Value x, DataType type) const {
    const Shape ones(x.rank(), 1);
    return ir::apply(op, {x, fill(x.graph(), Scalar::from_real(float32, scale), ones),
                          fill(x.graph(), Scalar::from_integer(type, zero), ones)});
  }
  Value real() const { return with(ops::DequantizeLinear{}, bytes, bytes.type()); }
};

class QuantizedNetwork {
 public:
  QuantizedNetwork(Maker& maker, DataType type) : maker_(maker), type_(type) {}

  QuantizedTensor stored(Value bytes, double scale) {
    return {bytes, scale, maker_.of({0, 7, 128, 131}) - (bytes.type() == int8 ? 128 : 0)};
  }
  QuantizedTensor quantized(Value x, double scale) {
    QuantizedTensor result{{}, scale, maker_.of({0, 7, 128, 131}) - (type_ == int8 ? 128 : 0)};
    result.bytes = result.with(ops::QuantizeLinear{}, x, type_);
    return result;
  }
  // Files keep the parameters across pooling and movement, but need not.
  QuantizedTensor quantized_like(Value x, QuantizedTensor model) {
    if (maker_.one_in(3)) return quantized(x, model.scale * maker_.of({0.5, 1.0, 2.0}));
    model.bytes = model.with(ops::QuantizeLinear{}, x, model.bytes.type());
    return model;
  }
  QuantizedTensor image(const Shape& shape) {
    return stored(maker_.one_in(4)
                      ? maker_.input(type_, shape)
                      : transpose(maker_.input(type_, {shape[0], shape[2], shape[3], shape[1]}), {0, 3, 1, 2}),
                  0.0625);
  }

  QuantizedTensor layer(const QuantizedTensor& x, int kind) {
    const Value real = x.real();
    switch (kind) {
      case 0:
        return convolved(x, maker_.width(40), maker_.of({1, 3}), 1);
      case 1:
        return convolved(x, real.size(1), maker_.of({3, 5}), real.size(1).example());
      case 2:  // As SiLU does, it reads its byte twice.
        return quantized(real * quantized(min(max(real * 0.125 + 0.5, 0.0), 1.0), 0x1p-7).real(), x.scale);
      case 3:
        return added(real, convolved(x, real.size(1), 1, 1));
      case 4:
        return added(real, image(real.shape()));
      case 5:
        return pooled(x);
      case 6:
        return quantized_like(ir::concat({real, convolved(x, maker_.width(20), 1, 1).real()}, 1), x);
      case 7:
        return quantized_like(slice(real, 1, real.size(1) / 2, real.size(1) - real.size(1) / 2), x);
      case 8:
        return quantized_like(pad(real, {0, 0, 1, 0}, {0, 0, 0, 2}, Scalar::from_real(float32, maker_.below(2))), x);
      case 9:
        return quantized_like(ir::apply(ops::Resample2d{.scales = std::vector{2.0, 1.0}}, {real}), x);
      case 10:  // A gate for each channel.
        return quantized(real * image({real.size(0), real.size(1), 1, 1}).real(), x.scale * 4);
      default:
        return quantized(ir::apply(ops::ConvTranspose2d{.strides = ops::Integers{2, 2}},
                                   {real, filter({real.size(1), 9, 2, 2}, 1), bias(9)}),
                         x.scale * 4);
    }
  }
  static constexpr int kinds = 12;

  QuantizedTensor convolved(const QuantizedTensor& x, ir::Dim outputs, int64_t side, int64_t groups) {
    const Value y = ir::apply(ops::Conv2d{.padding = Shape(4, side / 2), .groups = groups},
                              {x.real(), filter({outputs, x.bytes.size(1) / groups, side, side}, 0), bias(outputs)});
    return quantized(maker_.one_in(3) ? max(y, 0.0) : y, x.scale * 2);
  }

 private:
  // Small weights keep the sums where float32 holds them exactly.
  Value filter(const Shape& shape, int output_axis) {
    const Value codes = map(ScalarOp::shift_right, {maker_.constant(int8, shape), 4.0});
    Shape each(shape.size(), 1);
    if (!maker_.one_in(3)) each[output_axis] = shape[output_axis];
    const Value scales = select(map(ScalarOp::less, {maker_.constant(int8, each), 0.0}),
                                Scalar::from_real(float32, 0.125), Scalar::from_real(float32, 0.0625));
    return ir::apply(ops::DequantizeLinear{},
                     {codes, scales, fill(maker_.graph, Scalar::from_integer(int8, maker_.of({0, 0, 1})), each)});
  }
  Value bias(ir::Dim outputs) { return cast(maker_.constant(int8, {outputs}), float32) * 0.03125; }

  QuantizedTensor added(Value real, const QuantizedTensor& other) {
    const Value sum = maker_.one_in(4) ? other.real() - real : real + other.real();
    return quantized(maker_.one_in(2) ? max(sum, 0.0) : sum, other.scale * 2);
  }

  // With a padding of 3, some windows hold nothing else.
  QuantizedTensor pooled(const QuantizedTensor& x) {
    ops::Pool2d op{.kind = ops::Pooling::max};
    op.window_dimensions = Shape{maker_.between(2, 3), maker_.between(2, 3)};
    op.padding = Shape{1, 1, maker_.of({1, 1, 3}), 1};
    op.strides = ops::Integers{maker_.between(1, 2), maker_.between(1, 2)};
    return quantized_like(ir::apply(op, {x.real()}), x);
  }

  Maker& maker_;
  DataType type_;
};

std::vector<Value> quantized_layers(Maker& maker) {
  QuantizedNetwork network(maker, maker.of({int8, uint8}));
  QuantizedTensor x = network.image({maker.of({1, 1, 2}), maker.width(70), maker.size(2, 6), maker.of({3, 7, 12})});
  std::vector<Value> results;
  for (int count = 0; count < 3; ++count) {
    if (count > 0 && maker.one_in(5)) results.push_back(x.real());
    x = network.layer(x, maker.below(QuantizedNetwork::kinds));
  }
  results.push_back(maker.one_in(4) ? x.real() : x.bytes);
  return results;
}

TEST(RandomGraphs, QuantizedLayers) {
  expect_like_reference(100, quantized_layers, Data::extremes, {.precision = Precision::standard});
}

TEST(RandomGraphs, QuantizedLayersAsWritten) { expect_like_reference(24, quantized_layers, Data::extremes); }

TEST(Plans, NoQuantizedLayerStoresFloats) {
  for (int kind = 0; kind < QuantizedNetwork::kinds; ++kind) {
    const auto recipe = [&](Maker& maker) {
      QuantizedNetwork network(maker, uint8);
      QuantizedTensor x = network.convolved(network.image({1, 32, 8, 8}), 32, 1, 1);
      x = network.layer(x, kind);
      return std::vector{network.convolved(x, 32, 1, 1).bytes};
    };
    EXPECT_THAT(plan_of(recipe, {}, 1), testing::Not(harness::HasPattern("float32\\[1,[0-9]+,[0-9]*[2-9]"))) << kind;
  }
}

TEST(RandomGraphs, FunctionsOfOneByte) {
  const auto recipe = [](Maker& maker) {
    QuantizedNetwork network(maker, maker.of({int8, uint8}));
    const Shape shape{maker.size(1, 3), maker.size(1, 700)};
    const Value bytes = maker.tensor(maker.of({int8, uint8}), maker.one_in(6) ? Shape{shape[0], 1} : shape);
    const Value x = network.stored(broadcast(bytes, shape), 0.037).real();
    return std::vector{network.quantized(x * map(maker.of({ScalarOp::sigmoid, ScalarOp::sin}), x), 0.029).bytes};
  };
  expect_like_reference(24, recipe, Data::extremes);
}

// Mostly small, as after a ReLU, or mostly near 128, with anything from no large bytes to many. The weights are of
// every size.
TEST(RandomGraphs, ByteProductsWithOutliers) {
  const auto recipe = [](Maker& maker) {
    const Shape shape{maker.size(1, maker.of({6, 130})), maker.of({maker.width(70), maker.between(250, 600)})};
    const Value x = maker.input(uint8, shape);
    const Value scattered = map(ScalarOp::rem, {iota(maker.graph, shape, 0) * 31.0 + iota(maker.graph, shape, 1) / 2.0,
                                                maker.of({5.0, 41.0, 101.0, 997.0})});
    const Value is_outlier = map(ScalarOp::equal, {scattered, 3.0});
    const Value a = maker.one_in(2) ? select(is_outlier, max(x, 128.0), min(x, 128.0))
                                    : select(is_outlier, x, min(max(x, 64.0), 192.0));
    return std::vector{
        contract(cast(a, int32), "mk", cast(maker.constant(int8, {shape[1], maker.width(50)}), int32), "kn", "mn")};
  };
  for (const cpu::Kernels& table : cpu::forced_gemm_kernels()) {
    if (table.forced_gemm->kind == "int8_gemm") expect_like_reference(48, recipe, Data::extremes, {.kernels = &table});
  }
}

Value sums_of_3x3(Maker& maker, Value image, Value filter) {
  const ops::Conv2d op{.padding = Shape{maker.below(3), maker.below(2), maker.below(2), maker.below(3)}};
  const Value centred = cast(image, int32) - static_cast<double>(maker.below(128));
  return ir::apply(op, {transpose(centred, {0, 3, 1, 2}), cast(filter, int32)});
}

std::vector<Value> wide_byte_convolution(Maker& maker) {
  const int64_t channels = 15 + maker.width(40);
  const Value image = maker.input(maker.of({int8, uint8}),
                                  {maker.of({1, 2}), maker.size(15, 18), maker.of({15, 16, 21, 38}), channels});
  const Value sums = sums_of_3x3(maker, image, maker.constant(int8, {15 + maker.width(24), channels, 3, 3}));
  if (maker.one_in(2)) return {sums};
  const Value residual = cast(
      transpose(maker.input(uint8, {sums.size(0), sums.size(2), sums.size(3), sums.size(1)}), {0, 3, 1, 2}), float32);
  return {cast(map(ScalarOp::round_even, cast(sums, float32) * 0x1p-11 + residual * 0.5), uint8)};
}

TEST(RandomGraphs, IntegerWinograd) {
  for (int seed = 0; seed < 8; ++seed) {
    EXPECT_THAT(plan_of(wide_byte_convolution, {.kernels = cpu::supported_kernels().back()}, seed),
                testing::HasSubstr("int8 winograd"));
  }
  expect_like_reference(8, wide_byte_convolution, Data::extremes, {.precision = Precision::standard});
}

// Where one instruction multiplies bytes, only larger layers gain.
TEST(RandomGraphs, IntegerWinogradOfLargeLayers) {
  const auto recipe = [](Maker& maker) {
    const int64_t channels = maker.between(64, 70);
    const Value image = maker.input(uint8, {1, maker.between(25, 28), maker.between(25, 28), channels});
    return std::vector{sums_of_3x3(maker, image, maker.constant(int8, {maker.of({32, 40, 70}), channels, 3, 3}))};
  };
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    EXPECT_EQ(plan_of(recipe, {.kernels = kernels}).find("int8 winograd") != std::string::npos,
              cpu::find_gemm(*kernels, uint8, int8)->winograd != nullptr);
  }
  expect_like_reference(2, recipe, Data::extremes, {.precision = Precision::standard});
}

// Every product is the largest, and every transformed weight too. One more channel takes the direct method.
TEST(RandomGraphs, IntegerWinogradAtItsLimit) {
  for (const int64_t channels : {cpu::IntegerWinograd::most_channels, cpu::IntegerWinograd::most_channels + 1}) {
    const auto recipe = [&](Maker& maker) {
      const Value pixel = map(ScalarOp::bit_or, {maker.input(uint8, {1, 1, 1, channels}), 255.0});
      const Value filter = map(ScalarOp::bit_and, {maker.constant(int8, {16, channels, 3, 3}), 0.0}) - 128.0;
      const Value image = transpose(cast(broadcast(pixel, {12, 3, 3, channels}), int32), {0, 3, 1, 2});
      return std::vector{ir::apply(ops::Conv2d{}, {image, cast(cast(filter, int8), int32)})};
    };
    const std::string plan = plan_of(recipe, {.kernels = cpu::supported_kernels().back()});
    EXPECT_EQ(plan.find("winograd") != std::string::npos, channels == cpu::IntegerWinograd::most_channels);
    expect_like_reference(1, recipe, Data::extremes);
  }
}

}  // namespace
}  // namespace weft::differential
