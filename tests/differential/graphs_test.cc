#include <gtest/gtest.h>

#include <numbers>

#include "differential/compare.h"
#include "differential/layers.h"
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

// As exporters write it: a group normalisation is an instance normalisation between two reshapes.
std::vector<Value> group_normalized(Maker& maker) {
  const int64_t groups = maker.width(40);
  const ir::Shape shape{maker.size(1, 2), groups * maker.of({1, 1, 2, 3, 16}), maker.size(0, 24), maker.size(1, 24)};
  const Value x =
      (maker.one_in(2) ? maker.tensor(float32, shape) : channels_last_input(maker, shape)) + maker.of({0.0, 0.0, 6.0});
  const Value grouped =
      same(shape[1], groups) ? x : reshape(x, {shape[0], groups, shape[1] / groups * shape[2] * shape[3]});
  const auto parameter = [&] { return maker.one_in(3) ? Value() : maker.tensor(float32, {groups}); };
  const Value y = ir::apply(ops::InstanceNormalization{0.1}, {grouped, parameter(), parameter()});
  return {max(reshape(y, shape), -1.0)};
}

TEST(RandomGraphs, Movement) { expect_like_reference(150, on_any_type(move)); }
TEST(RandomGraphs, Maps) { expect_like_reference(150, on_any_type(combine)); }
TEST(RandomGraphs, Reductions) { expect_like_reference(150, on_any_type(reduce)); }
TEST(RandomGraphs, LongReductions) { expect_like_reference(12, long_reduction); }
TEST(RandomGraphs, GreatestMagnitudes) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.tensor(float32, {maker.size(1, 9), maker.size(1, maker.of({20, 200, 9000}))});
    return std::vector{ir::reduce(ir::Combiner::max, map(ir::ScalarOp::abs, x), {1})};
  };
  for (const Data data : {Data::reals, Data::extremes}) expect_like_reference(20, recipe, data);
}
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

TEST(RandomGraphs, InstanceAndGroupNormalizations) {
  expect_like_reference(40, group_normalized, Data::reals, {.ulps = 16, .absolute = 4e-6});
}

// Relative to each result, even one that is nearly 0 because its element towers over the rest.
TEST(RandomGraphs, LogSoftmax) {
  const auto recipe = [](Maker& maker) {
    Value x = maker.tensor(float32, {maker.size(0, 40), maker.width(700)}) * maker.of({1.0, 8.0});
    if (maker.one_in(3)) x = select(map(ir::ScalarOp::less, {x, -2.0}), maker.of({-INFINITY, INFINITY, NAN}), x);
    return std::vector{ir::apply(ops::LogSoftmax{maker.of({1, 1, 0})}, {x})};
  };
  expect_like_reference(30, recipe, Data::reals, {.ulps = 8});
  expect_like_reference(10, recipe, Data::integers, {.ulps = 8});
}

TEST(RandomGraphs, Resampling) {
  const auto recipe = [](Maker& maker) {
    const InterpolationMode mode = maker.of({InterpolationMode::linear, InterpolationMode::nearest_neighbor});
    const ops::Resample2d op{mode, {}, ir::Shape{maker.size(1, 30), maker.size(1, 30)}, {maker.of({1, 2}), 3}};
    return std::vector{ir::apply(op, {image(maker, 20, 12)})};
  };
  expect_like_reference(40, recipe, Data::reals);
}

TEST(RandomGraphs, ParametersOfChannelsOverABatchOfSmallImages) {
  expect_like_reference(12, [](Maker& maker) {
    const int64_t channels = maker.width(130);
    const auto parameter = [&] { return maker.tensor(float32, {channels, 1}); };
    const Value x = maker.input(float32, {maker.size(1, 5), channels, maker.width(70)});
    return std::vector{(x - parameter()) * parameter() + parameter()};
  });
}

TEST(RandomGraphs, ExtremesOfLongIntegers) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.input(int64, {3, maker.size(1, 300)});
    const Value y = x / 2.0 + maker.input(int64, x.shape()) / 3.0;  // Seldom the type's own extreme.
    return std::vector{y, ir::reduce(ir::Combiner::min, y, {1}), ir::reduce(ir::Combiner::max, y, {1})};
  };
  expect_like_reference(12, recipe, Data::extremes);
}

TEST(RandomGraphs, Transposes) {
  expect_like_reference(60, [](Maker& maker) {
    const Value x = maker.input(maker.of({uint8, float16, float32, int64}), {2, maker.width(150), maker.width(150)});
    return std::vector{transpose(x, {0, 2, 1})};
  });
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

TEST(RandomGraphs, ALongChainOfBoundsAfterAProduct) {
  expect_like_reference(2, [](Maker& maker) {
    Value x = reshape(contract(maker.input(float32, {3, 5}), "mk", maker.input(float32, {5, 4}), "kn", "mn"), {12});
    for (int count = 0; count < 1500; ++count)
      x = maker.one_in(2) ? max(x, -5.0 - maker.below(9)) : min(x, 5.0 + maker.below(9));
    return std::vector{x};
  });
}

TEST(RandomGraphs, GiveTheSameBitsAtAnyThreadCount) {
  expect_same_at_any_thread_count(12, deep_product);
  expect_same_at_any_thread_count(12, tall_product);
  expect_same_at_any_thread_count(20, long_reduction);
  expect_same_at_any_thread_count(20, normalized);
  expect_same_at_any_thread_count(10, group_normalized);
  expect_same_at_any_thread_count(40, mixed);
  expect_same_at_any_thread_count(40,
                                  [](Maker& maker) { return chain(maker, image(maker, 70, 30), {convolve, pool}, 2); });
}

}  // namespace
}  // namespace weft::differential
