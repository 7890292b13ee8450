// The plans that the CPU engine makes for the layers of real networks, as `weft inspect --plan` prints them.
#include <gmock/gmock.h>

#include <regex>

#include "backends/cpu/kernels/gemm/kernel.h"
#include "differential/compare.h"
#include "harness/patterns.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/matrix.h"
#include "ops/normalization.h"
#include "ops/quantized.h"

namespace weft::differential {
namespace {

using ir::Shape;
using ir::Value;
using Network = std::function<Value(Maker&)>;

// On every instruction set without a matrix unit, whose name is left out of the kernels', as are the variants of
// f32_gemm that only some have.
void expect_plan(const Network& layer, const std::string& expected, Engine engine = {}) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    if (kernels->cpu.has(feature::amx)) continue;
    engine.kernels = kernels;
    const std::string plan = plan_of([&](Maker& maker) { return std::vector{layer(maker)}; }, engine, 0, Data::reals);
    EXPECT_EQ("\n" + std::regex_replace(plan, std::regex("_(avx|sse|neon|portable)\\w*|_paired|_narrow"), ""),
              std::regex_replace(expected + "\n", std::regex("\n +"), "\n"))
        << kernels->name;
  }
}

Value function(std::string_view name, Value x) { return ir::apply(ops::elementwise(name), {x}); }
Value channels_last(Value x) { return transpose(x, {0, 2, 3, 1}); }
Value feature_map(Maker& maker, DataType type, int64_t side, int64_t channels) {
  return transpose(maker.input(type, {1, side, side, channels}), {0, 3, 1, 2});
}

Value conv(Maker& maker, Value x, int64_t outputs, int64_t side, int64_t groups = 1) {
  const ops::Conv2d op{.padding = Shape(4, side / 2), .groups = groups};
  return ir::apply(
      op, {x, maker.constant(float32, {outputs, x.size(1) / groups, side, side}), maker.constant(float32, {outputs})});
}

Value batch_norm(Maker& maker, Value x) {
  const auto each = [&] { return maker.constant(float32, {x.size(1)}); };
  return ir::apply(ops::BatchNormalization{}, {x, each(), each(), each(), each()});
}

Value linear(Maker& maker, Value x, Value weights) {
  return ir::apply(ops::Matmul{}, {x, weights}) + maker.constant(float32, {weights.size(1)});
}

Value with_scale(const auto& op, Value x, DataType type, double scale) {
  const Shape ones(x.rank(), 1);
  return ir::apply(op, {x, fill(x.graph(), Scalar::from_real(float32, scale), ones),
                        fill(x.graph(), Scalar::from_integer(type, type == uint8 ? 9 : 0), ones)});
}

Value bottleneck(Maker& maker) {
  const Value x = feature_map(maker, float32, 14, 256);
  Value y = function("relu", batch_norm(maker, conv(maker, x, 64, 1)));
  y = function("relu", batch_norm(maker, conv(maker, y, 64, 3)));
  return channels_last(conv(maker, function("relu", batch_norm(maker, conv(maker, y, 256, 1)) + x), 64, 1));
}

TEST(Plans, ResNetBottleneck) {
  expect_plan(bottleneck, R"(
      gemm -> float32[1,64,14,14] f32_gemm M=196 N=64 K=256 epilogue {scale, bias, clamp}
      winograd -> float32[1,64,14,14] epilogue {scale, bias, clamp}
      gemm -> float32[1,256,14,14] f32_gemm M=196 N=256 K=64 epilogue {scale, bias, residual, clamp}
      gemm -> float32[1,64,14,14] f32_gemm M=196 N=64 K=256 epilogue {bias})");
  expect_plan(bottleneck, R"(
      gemm -> float32[1,64,14,14] f32_gemm M=196 N=64 K=256
      map -> float32[1,64,14,14]
      gemm -> float32[1,64,14,14] f32_gemm M=196 N=64 K=576
      map -> float32[1,64,14,14]
      gemm -> float32[1,256,14,14] f32_gemm M=196 N=256 K=64
      map -> float32[1,256,14,14]
      gemm -> float32[1,64,14,14] f32_gemm M=196 N=64 K=256
      map -> float32[1,64,14,14])",
              {.skipped = {"winograd", "fuse_epilogues"}});
}

// The gemms take uint8, so what both they and a sum read is stored as that, and only the input is converted.
TEST(Plans, Int8Residual) {
  const auto block = [](Maker& maker) {
    const Quantization steps = ops::per_tensor(0.1F, -3);
    const auto layer = [&](Value x) {
      const ops::QuantizedValue weights{maker.constant(int8, {32, 32}), ops::per_tensor(0.01F, 0)};
      return ops::Quantized{ops::Gemm{}, int8, steps}.apply({{x, steps}, weights});
    };
    const Value x = layer(maker.input(int8, {40, 32}));
    return ops::Quantized{ops::elementwise("add"), int8, steps}.apply({{layer(x), steps}, {x, steps}});
  };
  expect_plan(block, R"(
      map -> uint8[40,32]
      int8 gemm -> uint8[40,32] int8_gemm M=40 N=32 K=32 epilogue {requantize}
      int8 gemm -> int8[40,32] int8_gemm M=40 N=32 K=32 epilogue {requantize, add bytes})");
}

// As Keras spells a strided layer.
TEST(Plans, ADepthwiseLayerReadsThroughTheModelsOwnPadding) {
  const auto block = [](Maker& maker) {
    const Value x =
        pad(maker.input(float32, {1, 28, 28, 32}), {0, 0, 0, 0}, {0, 1, 1, 0}, Scalar::from_real(float32, 0));
    const ops::Conv2d op{.strides = ops::Integers{2, 2}, .groups = 32};
    return channels_last(ir::apply(op, {transpose(x, {0, 3, 1, 2}), maker.constant(float32, {32, 1, 3, 3})}));
  };
  const std::string plan = plan_of([&](Maker& maker) { return std::vector{block(maker)}; });
  EXPECT_THAT(plan, testing::StartsWith("depthwise"));
  EXPECT_THAT(plan, testing::Not(testing::HasSubstr("copy")));
}

TEST(Plans, EfficientNetBlock) {
  const auto block = [](Maker& maker) {
    const auto silu = [](Value x) { return x * function("sigmoid", x); };
    const Value x = feature_map(maker, float32, 14, 24);
    const Value wide = silu(batch_norm(maker, conv(maker, silu(conv(maker, x, 144, 1)), 144, 3, 144)));
    return channels_last(conv(maker, function("hardSwish", conv(maker, wide, 144, 5, 144)), 24, 1) + x);
  };
  expect_plan(block, R"(
      gemm -> float32[1,144,14,14] f32_gemm M=196 N=144 K=24 epilogue {bias | silu}
      depthwise -> float32[1,144,1,14,14] epilogue {scale, bias | silu}
      depthwise -> float32[1,144,1,14,14] epilogue {bias, clamp | gate}
      gemm -> float32[1,24,14,14] f32_gemm M=196 N=24 K=144 epilogue {bias, residual})");
}

TEST(Plans, TransformerFeedForward) {
  const auto block = [](Maker& maker) {
    const Value x = maker.input(float32, {2, 64, 96});
    const Value hidden = function("gelu", linear(maker, x, maker.constant(float32, {96, 384})));
    return linear(maker, hidden, maker.constant(float32, {384, 96})) + x;
  };
  expect_plan(block, R"(
      gemm -> float32[2,64,384] f32_gemm M=128 N=384 K=96 epilogue {bias | gelu}
      gemm -> float32[2,64,96] f32_gemm M=128 N=96 K=384 epilogue {bias, residual})");
}

TEST(Plans, GatedFeedForward) {
  const auto block = [](Maker& maker) {
    const Value x = maker.input(float32, {64, 96});
    const auto project = [&] { return contract(x, "mk", maker.constant(float32, {96, 384}), "kn", "mn"); };
    const Value gate = project();
    return gate * function("sigmoid", gate) * project();
  };
  expect_plan(block, R"(
      gemm -> float32[64,384] f32_gemm M=64 N=384 K=96 epilogue {silu}
      gemm -> float32[64,384] f32_gemm M=64 N=384 K=96 epilogue {mul})");
}

TEST(Plans, ImageFilterWithFewChannels) {
  expect_plan([](Maker& maker) { return function("tanh", conv(maker, maker.input(float32, {1, 3, 32, 32}), 3, 5)); },
              R"(
      planar -> float32[1,3,32,32] epilogue {bias | tanh})");
}

TEST(Plans, NarrowPointwiseLayersKeepTheirLayout) {
  const auto layers = [](Maker& maker) {
    return std::vector{conv(maker, conv(maker, maker.input(float32, {1, 3, 32, 32}), 2, 1), 3, 1)};
  };
  const cpu::Kernels* best = cpu::supported_kernels().front();
  if (best->lanes < 4) GTEST_SKIP() << "skipped: this processor has no vectors";
  EXPECT_THAT(plan_of(layers, {.kernels = best}),
              harness::FitsPattern("gemm [^\n]*M=2 N=1024 K=3[^\n]*\ngemm [^\n]*M=3 N=1024 K=2[^\n]*\n"));
}

Network decoder(DataType stored, int64_t tokens) {
  return [=](Maker& maker) {
    const Value codes = cast(maker.constant(is_float(stored) ? stored : int8, {128, 256}), stored);
    const Value weights =
        is_float(stored) ? cast(codes, float32) : with_scale(ops::DequantizeLinear{}, codes, stored, 0.01);
    return linear(maker, maker.input(float32, {tokens, 128}), weights);
  };
}

TEST(Plans, WeightsStayAsSmallAsTheyAreStored) {
  expect_plan(decoder(float32, 1), R"(
      gemm -> float32[1,256] f32_gemv M=1 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(float16, 1), R"(
      f16 weights -> float32[1,256] f16_gemv M=1 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(bfloat16, 3), R"(
      bf16 weights -> float32[3,256] bf16_gemv M=3 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(bfloat16, 4), R"(
      bf16 weights -> float32[4,256] f32_gemm M=4 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(int8, 1), R"(
      int8 weights -> float32[1,256] int8_gemv M=1 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(int4, 1), R"(
      int4 weights -> float32[1,256] int4_gemv M=1 N=256 K=128 epilogue {bias})");
  expect_plan(decoder(int4, 64), R"(
      int4 weights -> float32[64,256] f32_gemm M=64 N=256 K=128 epilogue {bias})");
}

TEST(Plans, WeightsAreWidenedByPrecisionOrByName) {
  expect_plan(decoder(int4, 1), R"(
      gemm -> float32[1,256] f32_gemv M=1 N=256 K=128 epilogue {bias})",
              {Precision::strict});
  expect_plan(decoder(float16, 1), R"(
      gemm -> float32[1,256] f32_gemv M=1 N=256 K=128 epilogue {bias})",
              {.skipped = {"choose_storage_types"}});
}

Value quantized_block(Maker& maker) {
  Value x = feature_map(maker, uint8, 14, 32);
  for (const auto& [side, groups] : {std::pair{1, 1}, {3, 32}}) {
    const Value filter =
        with_scale(ops::DequantizeLinear{}, maker.constant(int8, {32, 32 / groups, side, side}), int8, 0.01);
    const Value y =
        ir::apply(ops::Conv2d{.padding = Shape(4, side / 2), .groups = groups},
                  {with_scale(ops::DequantizeLinear{}, x, uint8, 0.03), filter, maker.constant(float32, {32})});
    x = with_scale(ops::QuantizeLinear{}, function("relu", y), uint8, 0.03);
  }
  return channels_last(x);
}

TEST(Plans, QuantizedMobileNetBlock) {
  expect_plan(quantized_block, R"(
      int8 gemm -> uint8[1,32,14,14] int8_gemm M=196 N=32 K=32 epilogue {requantize}
      int8 depthwise -> uint8[1,32,1,14,14] int8_depthwise M=196 N=32 K=9 epilogue {requantize})");
  expect_plan(quantized_block, R"(
      map -> float32[1,32,14,14]
      gemm -> uint8[1,32,14,14] f32_gemm M=196 N=32 K=32 epilogue {bias, clamp | div, round_even, add, to_uint8}
      map -> float32[1,32,1,14,14]
      depthwise -> uint8[1,32,1,14,14] epilogue {bias, clamp | div, round_even, add, to_uint8})",
              {Precision::strict});
  expect_plan(quantized_block, R"(
      map -> float32[1,32,14,14]
      int8 weights -> uint8[1,32,14,14] f32_gemm M=196 N=32 K=32 epilogue {bias, clamp | mul, round_even, add, to_uint8}
      map -> float32[1,32,1,14,14]
      depthwise -> uint8[1,32,1,14,14] epilogue {bias, clamp | div, round_even, add, to_uint8})",
              {.skipped = {"contract_dequantized"}});
}

TEST(Plans, ADivisorIsInvertedWhereItsRoundingCannotMatter) {
  const auto shares = [](Maker& maker) {
    return ir::apply(
        ops::Softmax{1},
        {ir::apply(ops::Matmul{}, {maker.input(float32, {9, 20}), maker.constant(float32, {20, 33})}) / 3.0});
  };
  expect_plan(shares, R"(
      gemm -> float32[9,33] f32_gemm M=9 N=33 K=20 epilogue {scale}
      softmax -> float32[9,33])");
  expect_plan(shares, R"(
      gemm -> float32[9,33] f32_gemm M=9 N=33 K=20 epilogue {div}
      softmax -> float32[9,33])",
              {Precision::strict});
  expect_plan(shares, R"(
      gemm -> float32[9,33] f32_gemm M=9 N=33 K=20 epilogue {div}
      softmax -> float32[9,33])",
              {.skipped = {"invert_divisors"}});
}

// The kernel of a layer's gemm, with the fastest instruction set.
std::string kernel_of(const Network& layer, const Engine& engine = {}) {
  const std::string plan = plan_of([&](Maker& maker) { return std::vector{layer(maker)}; }, engine);
  std::smatch found;
  return std::regex_search(plan, found, std::regex("(\\w+) M=")) ? found.str(1) : plan;
}

TEST(Plans, Bfloat16NeedsItsPrecisionAndItsInstructions) {
  const CpuInfo& info = cpu::supported_kernels().front()->cpu;
  EXPECT_THAT(kernel_of(decoder(float32, 16)), testing::StartsWith("f32_gemm"));
  EXPECT_THAT(
      kernel_of(decoder(float32, 16), {Precision::bf16}),
      testing::StartsWith(info.has(feature::avx512_bf16) || info.has(feature::neon_bf16) ? "bf16_gemm" : "f32_gemm"));
}

TEST(Plans, LargeGemmsTakeTheMatrixUnitUnlessRuledOut) {
  if (!cpu::supported_kernels().front()->cpu.has(feature::amx)) GTEST_SKIP() << "skipped: this processor has none";
  const auto activations = [](Maker& maker) {
    return contract(maker.input(float32, {192, 256}), "mk", maker.input(float32, {256, 256}), "kn", "mn");
  };
  EXPECT_EQ(kernel_of(activations), "f32_bf16x3_gemm_amx");
  EXPECT_EQ(kernel_of(activations, {Precision::bf16}), "f32_bf16_gemm_amx");
  EXPECT_EQ(kernel_of(activations, {Precision::strict}), "f32_gemm_avx512");
  EXPECT_EQ(kernel_of(activations, {.skipped = {"split_floats"}}), "f32_gemm_avx512");
  EXPECT_EQ(kernel_of(decoder(float16, 256)), "f32_bf16x3_gemm_amx");
  EXPECT_EQ(kernel_of(decoder(float32, 1)), "f32_gemv_avx512");
  EXPECT_EQ(kernel_of(quantized_block), "int8_gemm_amx");
}

}  // namespace
}  // namespace weft::differential
