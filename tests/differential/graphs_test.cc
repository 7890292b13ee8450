#include <gtest/gtest.h>

#include <numbers>

#include "differential/compare.h"
#include "differential/layers.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/resampling.h"

namespace weft::differential {
namespace {

using ir::Value;

Value any_tensor(Maker& maker, DataType type, int64_t elements) {
  return maker.tensor(type, maker.shape(maker.below(6), maker.one_in(2) ? elements : elements / 20));
}

// A chain of layers. Now and then a value inside it is an output too, and so must not be fused away.
std::vector<Value> chain(Maker& maker, Value x, std::initializer_list<Layer> layers, int most) {
  std::vector<Value> outputs;
  for (int count = maker.below(most); count > 0 && product(x.shape()).example() < 30000; --count) {
    x = maker.of(layers)(maker, x);
    if (maker.one_in(5)) outputs.push_back(x);
    x = wrap(x);
  }
  outputs.push_back(maker.of(layers)(maker, x));
  return outputs;
}

Recipe on_any_type(Layer layer) {
  return [layer](Maker& maker) {
    const DataType type = maker.of({float32, float32, float32, float16, float64, int8, uint8, int32, int64});
    return chain(maker, any_tensor(maker, type, type == float16 ? 200 : 6000), {layer}, type == float16 ? 1 : 3);
  };
}

std::vector<Value> mixed(Maker& maker) {
  return chain(maker, any_tensor(maker, float32, 2000), {move, move, combine, reduce, scan, gather, scatter, multiply},
               8);
}

std::vector<Value> convolutional(Maker& maker) {
  return chain(maker, image(maker, 70, 12), {convolve, convolve, convolve, pool, combine}, 3);
}

std::vector<Value> deep_product(Maker& maker) {
  return {multiply(maker, maker.tensor(float32, {maker.size(0, 20), maker.between(1000, 5000)}))};
}

std::vector<Value> tall_product(Maker& maker) {
  return {multiply(maker, maker.tensor(float32, {maker.size(200, 700), maker.width(40)}))};
}

std::vector<Value> long_reduction(Maker& maker) {
  return {reduce(maker, maker.tensor(float32, maker.shape(1 + maker.below(3), 400'000)))};
}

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

std::vector<Value> normalized(Maker& maker) {
  const Value x = maker.tensor(float32, maker.shape(1 + maker.below(4), 5000));
  if (maker.one_in(2)) return {ir::apply(ops::Softmax{maker.one_in(3) ? 0 : x.rank() - 1}, {x})};
  ops::Axes axes = maker.permutation(x.rank());
  if (!maker.one_in(3)) std::ranges::sort(axes);
  axes.erase(axes.begin(), axes.begin() + maker.below(x.rank()));
  ir::Shape shape;
  for (const int axis : axes) shape.push_back(x.size(axis));
  const auto parameter = [&] { return maker.one_in(3) ? Value() : maker.tensor(float32, shape); };
  return {ir::apply(ops::LayerNormalization{axes, 0.1}, {x, parameter(), parameter()})};
}

TEST(RandomGraphs, Movement) { expect_like_reference(150, on_any_type(move)); }
TEST(RandomGraphs, Maps) { expect_like_reference(150, on_any_type(combine)); }
TEST(RandomGraphs, Reductions) { expect_like_reference(150, on_any_type(reduce)); }
TEST(RandomGraphs, LongReductions) { expect_like_reference(12, long_reduction); }
TEST(RandomGraphs, Scans) { expect_like_reference(60, on_any_type(scan)); }
TEST(RandomGraphs, Gathers) { expect_like_reference(100, on_any_type(gather)); }
TEST(RandomGraphs, Scatters) { expect_like_reference(100, on_any_type(scatter)); }
TEST(RandomGraphs, Products) { expect_like_reference(150, on_any_type(multiply)); }
TEST(RandomGraphs, DeepProducts) { expect_like_reference(20, deep_product); }
TEST(RandomGraphs, TallProducts) { expect_like_reference(20, tall_product); }
TEST(RandomGraphs, OneRowByManyPanels) {
  for (const DataType stored : {float32, float16, bfloat16}) {
    const auto recipe = [&](Maker& maker, bool is_deep) {
      const int64_t depth = is_deep ? 4200 : maker.width(70);
      const int64_t columns = is_deep ? 256 : maker.of({64, 256, 512, 640}) - maker.of({0, 0, 3});
      const Value weights = cast(maker.constant(stored, {depth, columns}), float32);
      const Value sums = contract(maker.input(float32, {1, depth}), "mk", weights, "kn", "mn");
      return std::vector{max(sums + maker.constant(float32, {columns}) + maker.input(float32, {1, columns}), 0.0)};
    };
    expect_like_reference(9, [&](Maker& maker) { return recipe(maker, false); });
    // The terms come in several stretches.
    expect_like_reference(2, [&](Maker& maker) { return recipe(maker, true); });
  }
}
TEST(RandomGraphs, Convolutions) { expect_like_reference(200, convolutional); }
TEST(RandomGraphs, Everything) { expect_like_reference(200, mixed); }
TEST(RandomGraphs, Normalizations) {
  expect_like_reference(100, normalized, Data::reals, {.ulps = 16, .absolute = 4e-6});
}

TEST(RandomGraphs, Resampling) {
  const auto recipe = [](Maker& maker) {
    const InterpolationMode mode = maker.of({InterpolationMode::linear, InterpolationMode::nearest_neighbor});
    const ops::Resample2d op{mode, {}, ir::Shape{maker.size(1, 30), maker.size(1, 30)}, {maker.of({1, 2}), 3}};
    return std::vector{ir::apply(op, {image(maker, 20, 12)})};
  };
  expect_like_reference(40, recipe, Data::reals);
}

TEST(RandomGraphs, Transposes) {
  expect_like_reference(60, [](Maker& maker) {
    const Value x = maker.input(maker.of({uint8, float16, float32, int64}), {2, maker.width(150), maker.width(150)});
    return std::vector{transpose(x, {0, 2, 1})};
  });
}

TEST(RandomGraphs, PlanarConvolutions) {
  expect_like_reference(100, [](Maker& maker) {
    const Value x =
        maker.input(float32, {1, maker.between(1, 8), maker.size(1, maker.one_in(4) ? 200 : 20), maker.size(12, 70)});
    return std::vector{maker.of<Layer>({convolve, convolve, pool})(maker, x)};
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

TEST(RandomGraphs, Depthwise3x3Convolutions) {
  const auto recipe = [](Maker& maker) {
    const int64_t channels = 1 + maker.width(70);
    const int64_t stride = maker.between(1, 2);
    const Value x = maker.input(float32, {maker.size(1, 2), maker.size(3, 9), maker.size(3, 9), channels});
    const ir::Shape padding{maker.below(4), maker.below(3), maker.below(4), maker.below(3)};
    const ops::Conv2d op{.padding = padding, .strides = ops::Integers{stride, stride}, .groups = channels};
    const Value y = ir::apply(op, {transpose(x, {0, 3, 1, 2}), maker.tensor(float32, {channels, 1, 3, 3}),
                                   maker.constant(float32, {channels})});
    return std::vector{maker.one_in(2) ? y : min(max(y * 2.0, 0.0), 6.0)};
  };
  expect_like_reference(40, recipe);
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

TEST(RandomGraphs, ADivisorJoinsTheProductWhereItsRoundingCannotMatter) {
  const auto quotient = [](Maker& maker) {
    const Value sums =
        contract(maker.input(float32, {maker.size(1, 9), 20}), "mk", maker.input(float32, {20, 33}), "kn", "mn");
    return sums / maker.of({3.0, -5.0, 7.5});
  };
  const auto shares = [&](Maker& maker) { return std::vector{ir::apply(ops::Softmax{1}, {quotient(maker)})}; };
  expect_like_reference(6, shares, Data::integers, {.absolute = 1e-6, .precision = Precision::standard});
  expect_like_reference(6, [&](Maker& maker) { return std::vector{quotient(maker)}; }, Data::integers,
                        {.precision = Precision::standard});
}

TEST(RandomGraphs, GeluAsExportersSpellIt) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(float32, {maker.size(1, 100)});
    const auto with = [&](std::string_view name, Value a, double b) {
      return ir::apply(ops::elementwise(name), {a, fill(maker.graph, Scalar::from_real(float32, b), {})});
    };
    const Value sum = with("add", ir::apply(ops::elementwise("erf"), {with("div", x, std::numbers::sqrt2)}), 1);
    return std::vector{with("mul", ir::apply(ops::elementwise("mul"), {x, sum}), 0.5)};
  };
  expect_like_reference(4, recipe, Data::reals, {.absolute = 1e-6, .precision = Precision::standard});
}

TEST(RandomGraphs, StrictPrecisionKeepsSumsExact) { expect_like_reference(5, wide_convolution); }

TEST(RandomGraphs, ALongChainOfBoundsAfterAProduct) {
  expect_like_reference(2, [](Maker& maker) {
    Value x = reshape(contract(maker.input(float32, {3, 5}), "mk", maker.input(float32, {5, 4}), "kn", "mn"), {12});
    for (int count = 0; count < 1500; ++count)
      x = maker.one_in(2) ? max(x, -5.0 - maker.below(9)) : min(x, 5.0 + maker.below(9));
    return std::vector{x};
  });
}

TEST(RandomGraphs, TransposedConvolutions) {
  expect_like_reference(50, [](Maker& maker) { return std::vector{convolve_transposed(maker, image(maker, 40, 7))}; });
}

TEST(RandomGraphs, GiveTheSameBitsAtAnyThreadCount) {
  expect_same_at_any_thread_count(12, deep_product);
  expect_same_at_any_thread_count(12, wide_convolution);
  expect_same_at_any_thread_count(
      10, [](Maker& maker) { return std::vector{convolve(maker, maker.input(float32, {1, 4, 150, 90}))}; });
  expect_same_at_any_thread_count(12, tall_product);
  expect_same_at_any_thread_count(20, long_reduction);
  expect_same_at_any_thread_count(20, normalized);
  expect_same_at_any_thread_count(40, mixed);
  expect_same_at_any_thread_count(40,
                                  [](Maker& maker) { return chain(maker, image(maker, 70, 30), {convolve, pool}, 2); });
}

}  // namespace
}  // namespace weft::differential
