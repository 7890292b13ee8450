// Products of float32 that are large enough for a matrix unit, which takes their factors in parts.
#include <gtest/gtest.h>

#include "differential/compare.h"
#include "ops/convolution.h"
#include "ops/matrix.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Shape;
using ir::Value;

Value finished(Maker& maker, Value sums) {
  const Value shifted = maker.one_in(2) ? sums : sums + maker.constant(float32, {sums.shape().back()});
  return maker.one_in(2) ? shifted : max(shifted + maker.input(float32, sums.shape()), 0.0);
}

std::vector<Value> large_product(Maker& maker) {
  const bool is_deep = maker.one_in(4);
  const int64_t depth = is_deep ? maker.between(513, 700) : 190 + maker.width(60);
  const Value a = maker.tensor(float32, {maker.size(180, is_deep || maker.one_in(2) ? 200 : 400), depth});
  const Value b = maker.tensor(float32, {depth, 230 + maker.width(50)});
  return {finished(maker, ir::apply(ops::Matmul{}, {a, b}))};
}

std::vector<Value> strided_convolution(Maker& maker) {
  const int64_t depth = maker.of({32, 48, 80});
  const Value x = maker.input(float32, {1, depth, maker.size(21, 24), 23});
  const ops::Conv2d op{.padding = Shape{1, 1, 1, 1}, .strides = ops::Integers{2, 2}};
  return {ir::apply(op, {x, maker.constant(float32, {130 + maker.width(40), depth, 3, 3})})};
}

std::vector<Value> float16_weights(Maker& maker) {
  const int64_t depth = maker.of({300, 512, 600});
  const Value weights = cast(maker.constant(float16, {depth, 230 + maker.width(40)}), float32);
  return {finished(maker, ir::apply(ops::Matmul{}, {maker.input(float32, {maker.size(180, 200), depth}), weights}))};
}

// Each sum has one term that is not zero, so nothing hides a part of a factor that was lost.
Recipe single_terms(Value (*alter)(Value)) {
  return [alter](Maker& maker) {
    const Shape shape{192, 192};
    const Value on_diagonal = map(ScalarOp::equal, {iota(maker.graph, shape, 0), iota(maker.graph, shape, 1)});
    const Value a = select(on_diagonal, alter(maker.input(float32, shape)), 0.0);
    return std::vector{ir::apply(ops::Matmul{}, {a, maker.tensor(float32, {192, 250})})};
  };
}

TEST(MatrixUnit, SplitProducts) {
  for (const Precision precision : {Precision::standard, Precision::bf16}) {
    expect_like_reference(5, large_product, Data::integers, {.precision = precision});
    expect_like_reference(3, strided_convolution, Data::integers, {.precision = precision});
  }
}

TEST(MatrixUnit, SplitProductsOfFloat16Weights) {
  expect_like_reference(3, float16_weights, Data::integers, {.precision = Precision::standard});
}

TEST(MatrixUnit, SplitProductsKeepEveryDigit) {
  expect_like_reference(3, single_terms([](Value x) { return x; }), Data::reals,
                        {.ulps = 3, .precision = Precision::standard});
}

TEST(MatrixUnit, SplitProductsKeepInfinitiesAndNaN) {
  const auto recipe = single_terms([](Value x) { return x / (x * x - 1.0) * (x / x) * 24.0; });
  for (const Precision precision : {Precision::standard, Precision::bf16}) {
    expect_like_reference(3, recipe, Data::integers, {.precision = precision});
  }
}

TEST(MatrixUnit, SplitProductsGiveTheSameBitsAtAnyThreadCount) { expect_same_at_any_thread_count(6, large_product); }

}  // namespace
}  // namespace weft::differential
