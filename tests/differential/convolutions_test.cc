// Each of the CPU engine's methods of convolution, on the shapes that reach it.
#include <gmock/gmock.h>

#include "differential/compare.h"
#include "differential/layers.h"
#include "harness/patterns.h"
#include "ops/convolution.h"

namespace weft::differential {
namespace {

using ir::Value;

// Varied enough for Winograd's method, and yet such that direct sums are exact: odd multiples of 2^-12, up to 3.
Value varied_filter(Maker& maker, const std::vector<int64_t>& shape) {
  const OperandDescriptor descriptor{float32, shape};
  Memory memory(descriptor.byte_length());
  for (float& weight : std::span(memory.as<float>(), descriptor.element_count()))
    weight = static_cast<float>(2 * maker.between(-6144, 6143) + 1) / 4096;
  return literal(maker.graph, Constant(descriptor, std::move(memory)));
}

// Now and then with pixels whose patches must be computed directly: most are 0, or a few are infinite.
Value wide_image(Maker& maker, const ir::Shape& shape) {
  const Value x = maker.tensor(float32, shape);
  if (maker.one_in(2)) return x;
  const auto dice = [&] { return maker.input(float32, {shape[0], 1, shape[2], shape[3]}); };
  const Value first = dice();
  const Value roll = first + dice();
  return maker.one_in(2) ? x * max(roll - 3.0, 0.0) : select(map(ir::ScalarOp::equal, {roll, 6.0}), INFINITY, x);
}

// Reaches both of Winograd's sizes of patch, with and without padding and a finish.
std::vector<Value> wide_convolution(Maker& maker) {
  const int64_t inputs = maker.between(16, 70);
  const int64_t outputs = maker.between(std::max<int64_t>(16, 1024 / inputs + 1), 90);
  const Value x =
      wide_image(maker, {maker.one_in(4) ? maker.size(0, 2) : 1, inputs, maker.size(3, 30), maker.size(8, 30)});
  const ir::Shape padding{maker.below(3), maker.below(2), maker.below(2), maker.below(3)};
  const Value y = ir::apply(ops::Conv2d{padding},
                            {x, varied_filter(maker, {outputs, inputs, 3, 3}), maker.tensor(float32, {outputs})});
  return {maker.one_in(2) ? y : max(y * 0.5 + maker.tensor(float32, y.shape()), 0.0)};
}

// Reaches Winograd's method for 5x5 filters, and along one axis. The other may have padding and a stride of its own.
std::vector<Value> other_wide_convolution(Maker& maker) {
  const auto [rows, columns] = maker.of<std::pair<int64_t, int64_t>>({{5, 5}, {1, 5}, {5, 1}, {1, 3}, {3, 1}});
  const int64_t inputs = rows == columns ? maker.between(16, 30) : maker.between(50, 70);
  const int64_t outputs = rows == columns ? maker.between(24, 70) : maker.between(62, 90);
  const auto side = [&](int64_t taps) {
    return taps == 1 ? maker.size(1, 4) : maker.size(5, rows == columns ? 20 : 120);
  };
  const ir::Dim batch = maker.one_in(4) ? maker.size(0, 2) : 1;
  const ir::Dim height = side(rows);
  const Value x = wide_image(maker, {batch, inputs, height, side(columns)});
  const ops::Conv2d op{ir::Shape{maker.below(3), maker.below(2), maker.below(2), maker.below(3)},
                       ops::Integers{rows == 1 ? maker.between(1, 2) : 1, columns == 1 ? maker.between(1, 2) : 1}};
  const Value y = ir::apply(op, {x, varied_filter(maker, {outputs, inputs, rows, columns})});
  return {maker.one_in(2) ? y : max(y * 0.5 + maker.tensor(float32, y.shape()), 0.0)};
}

// Reaches Winograd's method in pieces, of which the last overlaps the one before unless 3 divides the taps.
std::vector<Value> long_convolution(Maker& maker) {
  const int64_t taps = maker.between(6, 12);
  const int64_t rows = maker.of({1, 1, 2});
  const int64_t dilation = maker.of({1, 1, 3});
  const int64_t inputs = maker.between(50, 66);
  const Value x = wide_image(maker, {1, inputs, rows + 1, maker.size(60, 80)});
  const ops::Conv2d op{ir::Shape{0, 0, taps / 2 * dilation, maker.below(3)}, {}, ops::Integers{1, dilation}};
  return {ir::apply(op, {x, varied_filter(maker, {maker.between(62, 70), inputs, rows, taps})})};
}

// Reaches Winograd's method with groups, dilations, and taps along further axes.
std::vector<Value> general_wide_convolution(Maker& maker) {
  const int kind = maker.below(4);
  const int64_t groups = kind == 0 ? maker.of({2, 3, 6}) : 1;
  const int64_t inputs = groups > 1 ? maker.between(16, 24) : maker.between(32, 36);
  const int64_t outputs = groups * (groups > 1 ? maker.between(16, 24) : maker.between(32, 36));
  ops::Conv2d op{.groups = groups};
  ir::Shape shape{1, groups * inputs, maker.between(14, 17), maker.between(14, 17)};
  std::vector<int64_t> filter{outputs, inputs, 3, 3};
  if (kind == 1) op.dilations = {maker.between(1, 2), 2};
  if (kind == 2) {  // Only the last axis has patches.
    op.strides = {2, 1};
    filter[2] = maker.between(2, 4);
    shape[1] = filter[1] = filter[0] = 64;
  }
  Value x = wide_image(maker, shape);
  if (kind == 3) {
    x = broadcast(x, {1, inputs, maker.size(2, 3), shape[2], shape[3]}, {0, 1, 3, 4});
    filter.insert(filter.begin() + 2, maker.between(2, 3));
  }
  x = select(map(ir::ScalarOp::less, {maker.input(float32, x.shape()), 0.0}), -x, x);
  op.padding.emplace();
  for (int side = 0; side < 2 * (x.rank() - 2); ++side) op.padding->emplace_back(maker.between(1 - side % 2, 2));
  const Value y = ir::apply(op, {x, varied_filter(maker, filter), maker.constant(float32, {filter[0]})});
  const Value sum = y + maker.tensor(float32, y.shape());
  return {maker.one_in(2) ? sum : select(map(ir::ScalarOp::less, {sum, 0.0}), sum * 0.5, sum)};
}

// Of an image with 1 to 3 axes, by filters of any size.
Value grouped_convolution(Maker& maker, int64_t groups, int64_t inputs, int64_t outputs) {
  ir::Shape shape{maker.size(1, 2), groups * inputs};
  ir::Shape filter{groups * outputs, inputs};
  ops::Conv2d op{ir::Shape(), ops::Integers(), ops::Integers(), groups};
  for (int axes_left = maker.of({1, 2, 2, 2, 3}); axes_left > 0; --axes_left) {
    const int64_t taps = axes_left == 1 ? maker.of({2, 3, 3, 5, 7, 9, 11, 14}) : maker.between(1, 3);
    const int64_t dilation = maker.of({1, 1, 1, 2});
    const int64_t span = (taps - 1) * dilation + 1;
    shape.push_back(maker.size(span / 2 + 1, axes_left == 1 ? 40 : 4));
    filter.emplace_back(taps);
    op.padding->insert(op.padding->end(), {span / 2, maker.below(3)});
    op.strides->push_back(maker.of({1, 1, 2, 3}));
    op.dilations->push_back(dilation);
  }
  const Value y = ir::apply(
      op, {channels_last_input(maker, shape), maker.tensor(float32, filter), maker.constant(float32, {filter[0]})});
  return maker.one_in(2) ? y : combine(maker, min(max(y * 2.0 + maker.tensor(float32, y.shape()), 0.0), 6.0));
}

std::vector<Value> depthwise(Maker& maker) { return {grouped_convolution(maker, 1 + maker.width(40), 1, 1)}; }

std::vector<Value> small_groups(Maker& maker) {
  const int64_t groups = maker.between(4, 9);
  const int64_t inputs = maker.of({1, 1, 2, 3, 4, 9});
  return {grouped_convolution(maker, groups, inputs, maker.of({1, 2, 3, 4, 5, 8}))};
}

std::vector<Value> square_groups(Maker& maker) {
  const int64_t size = maker.of({2, 4, 8});
  return {grouped_convolution(maker, maker.between(16 / size, 48 / size), size, size)};
}

std::vector<Value> widely_dilated(Maker& maker) {
  const int64_t down = maker.between(1, 14);
  const int64_t across = maker.between(1, 14);
  const Value x = channels_last_input(maker, {1, maker.width(24), maker.size(1, 12), maker.size(1, 12)});
  const ops::Conv2d op{ir::Shape{down, down, across, across + maker.below(2)}, ops::Integers{maker.between(1, 2), 1},
                       ops::Integers{down, across}};
  return {ir::apply(op, {x, maker.constant(float32, {maker.width(24), x.size(1), 3, 3})})};
}

TEST(RandomGraphs, PlanarConvolutions) {
  expect_like_reference(100, [](Maker& maker) {
    const Value x =
        maker.input(float32, {1, maker.between(1, 8), maker.size(1, maker.one_in(4) ? 200 : 20), maker.size(12, 70)});
    return std::vector{maker.of<Layer>({convolve, convolve, pool})(maker, x)};
  });
}

// Reaches each length of segment down a filter, and rows that are left over from the tiles.
TEST(RandomGraphs, PlanarDepthwiseConvolutions) {
  const auto recipe = [](Maker& maker) {
    const int64_t channels = maker.between(2, 3);
    const int64_t height = maker.of({2, 3, 5, 7, 9});
    const int64_t width = maker.between(2, 4);
    const Value x = maker.input(float32, {1, channels, maker.size(height, 40), maker.size(16, 40)});
    const ops::Conv2d op{
        ir::Shape{height / 2, maker.below(3), 1, 1}, ops::Integers{maker.between(1, 3), 1}, {}, channels};
    const Value y =
        ir::apply(op, {x, maker.constant(float32, {channels, 1, height, width}), maker.constant(float32, {channels})});
    return std::vector{maker.one_in(2) ? y : max(y * 2.0 + maker.input(float32, y.shape()), 0.0)};
  };
  EXPECT_THAT(plan_of(recipe), testing::HasSubstr("planar ->"));
  expect_like_reference(60, recipe);
}

// The first layers stay channels-first for as long as they are narrow.
TEST(RandomGraphs, NarrowPointwiseConvolutions) {
  expect_like_reference(30, [](Maker& maker) {
    Value x = maker.input(float32, {maker.size(1, 2), maker.between(1, 9), maker.size(6, 12), maker.size(9, 20)});
    for (int layer = 0; layer < 3; ++layer) {
      const int64_t outputs = maker.between(1, 18);
      const ops::Conv2d op{.strides = ops::Integers{1, maker.of({1, 1, 1, 2})}};
      x = max(
          ir::apply(op, {x, maker.constant(float32, {outputs, x.size(1), 1, 1}), maker.constant(float32, {outputs})}),
          0.0);
    }
    return std::vector{x};
  });
}

TEST(RandomGraphs, ConvolutionsToFewChannels) {
  const auto recipe = [](Maker& maker) {
    const int64_t depth = maker.between(2, 9);
    const Value x = transpose(maker.input(float32, {1, maker.size(3, 9), maker.size(14, 40), depth}), {0, 3, 1, 2});
    return std::vector{
        ir::apply(ops::Conv2d{ir::Shape{1, 0, 2, 2}}, {x, maker.tensor(float32, {maker.between(1, 8), depth, 3, 5})})};
  };
  expect_like_reference(15, recipe);
}

TEST(RandomGraphs, DepthwiseConvolutions) { expect_like_reference(80, depthwise); }
TEST(RandomGraphs, ConvolutionsInSmallGroups) { expect_like_reference(60, small_groups); }

TEST(RandomGraphs, ConvolutionsInSquareGroups) { expect_like_reference(40, square_groups); }

TEST(RandomGraphs, AnInfinityStaysInItsGroup) {
  const auto recipe = [](Maker& maker) {
    const Value x = channels_last_input(maker, {1, 20, maker.size(1, 5), maker.size(1, 20)});
    const Value is_sixth = map(ir::ScalarOp::equal, {cast(iota(maker.graph, x.shape(), 1), float32), 5.0});
    const ops::Conv2d op{ir::Shape(4, 1), {}, {}, 10};
    return std::vector{ir::apply(op, {select(is_sixth, INFINITY, x), maker.constant(float32, {20, 2, 3, 3})})};
  };
  if (cpu::supported_kernels().front()->lanes > 2) {
    EXPECT_THAT(plan_of(recipe, {.kernels = cpu::supported_kernels().front()}), testing::HasSubstr("small groups ->"));
  }
  expect_like_reference(4, recipe);
}

// Small integers are exact in bfloat16, and so are the sums until they are stored.
Value bfloat16_image(Maker& maker, int64_t channels, ir::Dim height, ir::Dim width) {
  return cast(transpose(maker.input(bfloat16, {1, height, width, channels}), {0, 3, 1, 2}), float32);
}

TEST(RandomGraphs, DepthwiseConvolutionsBetweenBfloat16) {
  const auto recipe = [](Maker& maker) {
    const int64_t channels = 1 + maker.width(40);
    const int64_t side = maker.of({2, 3, 5, 7});
    const ops::Conv2d op{ir::Shape(4, side / 2), ops::Integers{1, maker.between(1, 2)}, {}, channels};
    const ir::Dim height = maker.size(1, 4);
    const Value x = bfloat16_image(maker, channels, height, maker.size(1, 30));
    const Value y = ir::apply(op, {x, maker.constant(float32, {channels, 1, side, side})});
    return std::vector{transpose(cast(y, bfloat16), {0, 2, 3, 1})};
  };
  EXPECT_THAT(plan_of(recipe), harness::FitsPattern("depthwise -> bfloat16[^\n]*\n"));
  expect_like_reference(24, recipe);
  // Where subnormals are flushed, one instruction may round them.
  expect_like_reference(12, recipe, Data::integers, {.precision = Precision::standard});
  expect_like_reference(24, recipe, Data::integers, {.precision = Precision::bf16});
}

// Under `bf16` precision the head reads the residual and rounds, at any width, where the processor can.
TEST(RandomGraphs, HeadsOfBfloat16) {
  const auto recipe = [](Maker& maker) {
    const int64_t inputs = maker.between(16, 40);
    const bool is_depthwise = maker.one_in(3);
    const int64_t outputs = is_depthwise ? inputs : 15 + maker.width(120);
    const int64_t side = is_depthwise ? 3 : 1;
    const ir::Dim height = maker.size(1, 4);
    const ir::Dim width = maker.size(1, 12);
    const ops::Conv2d op{.padding = ir::Shape(4, side / 2), .groups = is_depthwise ? inputs : 1};
    const Value y = ir::apply(op, {bfloat16_image(maker, inputs, height, width),
                                   maker.constant(float32, {outputs, is_depthwise ? 1 : inputs, side, side}),
                                   maker.constant(float32, {outputs})});
    const Value z = max(y + bfloat16_image(maker, outputs, height, width), -20.0);
    return std::vector{transpose(maker.one_in(4) ? z : cast(z, bfloat16), {0, 2, 3, 1})};
  };
  const cpu::Kernels* best = cpu::supported_kernels().front();
  if (best->cpu.has(feature::avx512_bf16) && !best->cpu.has(feature::amx)) {
    EXPECT_THAT(plan_of(recipe, {.precision = Precision::bf16, .kernels = best}),
                testing::HasSubstr("{bias, residual, clamp, round}"));
  }
  expect_like_reference(60, recipe, Data::integers, {.precision = Precision::bf16});
}

TEST(RandomGraphs, ResidualsOfBfloat16) {
  const auto recipe = [](Maker& maker) {
    const Value x = channels_last_input(maker, {1, 20, maker.size(1, 4), maker.size(1, 30)});
    const Value y = ir::apply(ops::Conv2d{}, {x, maker.constant(float32, {8 + maker.width(40), 20, 1, 1})});
    const Value residual = bfloat16_image(maker, y.size(1).example(), y.size(2), y.size(3));
    return std::vector{transpose(cast(y + residual, bfloat16), {0, 2, 3, 1})};
  };
  EXPECT_THAT(plan_of(recipe), harness::FitsPattern("gemm -> bfloat16[^\n]* epilogue \\{add\\}\n"));
  expect_like_reference(12, recipe);
}

TEST(RandomGraphs, LonePointwiseConvolutionsStayChannelsFirst) {
  const auto recipe = [](Maker& maker) {
    const int64_t groups = maker.of({1, 1, 3});
    const int64_t inputs = 2 + maker.width(30);
    const Value x = maker.input(float32, {maker.size(1, 2), groups * inputs, maker.size(8, 12), maker.size(8, 12)});
    const int64_t outputs = groups * (4 + maker.width(30));
    const Value y = ir::apply(ops::Conv2d{.groups = groups}, {x, maker.constant(float32, {outputs, inputs, 1, 1}),
                                                              maker.constant(float32, {outputs})});
    return std::vector{max(y, 0.0)};
  };
  for (uint64_t seed = 0; seed < 6; ++seed)
    EXPECT_THAT(plan_of(recipe, {}, seed), testing::Not(testing::HasSubstr("copy"))) << seed;
  expect_like_reference(12, recipe);
}

TEST(RandomGraphs, PoolingOfChannelsLastImages) {
  expect_like_reference(40, [](Maker& maker) {
    const Value x = channels_last_input(maker, {1, maker.width(20), maker.size(1, 6), maker.size(1, 40)});
    const Value is_marked = map(ir::ScalarOp::equal, {x + maker.input(float32, x.shape()), 6.0});
    return std::vector{combine(maker, pool(maker, maker.one_in(2) ? x : select(is_marked, NAN, x)))};
  });
}

TEST(RandomGraphs, DilationsThatReachIntoThePadding) { expect_like_reference(40, widely_dilated); }

// 0 times infinity is NaN, so the padding counts wherever the same tap meets the image elsewhere.
TEST(RandomGraphs, PaddingMeetsAnInfiniteWeight) {
  expect_like_reference(3, [](Maker& maker) {
    const Value weights = maker.constant(float32, {16, 16, 3, 3});
    const Value filter =
        select(map(ir::ScalarOp::equal, {iota(maker.graph, weights.shape(), 2), 0.0}), INFINITY, weights);
    const Value x = map(ir::ScalarOp::abs, channels_last_input(maker, {1, 16, 4, 12})) + 1.0;
    return std::vector{ir::apply(ops::Conv2d{ir::Shape(4, 1)}, {x, filter})};
  });
}

TEST(RandomGraphs, LongFiltersOfOneChannel) {
  expect_like_reference(15, [](Maker& maker) {
    const ops::Conv2d op{ir::Shape{maker.below(9), maker.below(9)}, ops::Integers{maker.between(1, 3)}};
    const Value filter = maker.tensor(float32, {maker.between(1, 5), 1, maker.between(8, 70)});
    return std::vector{ir::apply(op, {maker.tensor(float32, {2, 1, maker.size(70, 150)}), filter})};
  });
}

TEST(RandomGraphs, DeepConvolutions) {
  expect_like_reference(12, [](Maker& maker) {
    return std::vector{convolve(maker, maker.tensor(float32, {1, maker.between(200, 1200), 4, 5}))};
  });
}

// The largest results are about 400, and the terms of one add up to about 1,800.
TEST(RandomGraphs, Winograd) {
  expect_like_reference(30, wide_convolution, Data::integers, {.absolute = 1e-3, .precision = Precision::standard});
}

TEST(RandomGraphs, WinogradOfOtherFilters) {
  expect_like_reference(30, other_wide_convolution, Data::integers,
                        {.absolute = 1e-3, .precision = Precision::standard});
}

TEST(RandomGraphs, WinogradOfLongFilters) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Engine engine{.kernels = cpu::supported_kernels().back()};
    EXPECT_THAT(plan_of(long_convolution, engine, seed), testing::HasSubstr("winograd ->")) << seed;
  }
  expect_like_reference(12, long_convolution, Data::integers, {.absolute = 1e-3, .precision = Precision::standard});
}

TEST(RandomGraphs, StrictPrecisionKeepsSumsExact) { expect_like_reference(5, wide_convolution); }

TEST(RandomGraphs, TransposedConvolutions) {
  expect_like_reference(50, [](Maker& maker) { return std::vector{convolve_transposed(maker, image(maker, 40, 7))}; });
}

TEST(RandomGraphs, WinogradOfGroupsDilationsAndVideos) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Engine engine{.kernels = cpu::supported_kernels().back()};
    EXPECT_THAT(plan_of(general_wide_convolution, engine, seed), testing::HasSubstr("winograd ->")) << seed;
  }
  expect_like_reference(16, general_wide_convolution, Data::integers,
                        {.absolute = 1e-3, .precision = Precision::standard});
}

TEST(RandomGraphs, ConvolutionsGiveTheSameBitsAtAnyThreadCount) {
  for (const auto recipe : {wide_convolution, general_wide_convolution, long_convolution, depthwise, small_groups,
                            square_groups, widely_dilated})
    expect_same_at_any_thread_count(12, recipe);
  expect_same_at_any_thread_count(
      10, [](Maker& maker) { return std::vector{convolve(maker, maker.input(float32, {1, 4, 150, 90}))}; });
}

TEST(RandomGraphs, ConvolutionsGiveTheSameBitsAtEveryRun) {
  for (const auto recipe : {wide_convolution, depthwise}) expect_same_at_every_run(8, recipe);
}

}  // namespace
}  // namespace weft::differential
