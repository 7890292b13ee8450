// Interpolation, overlap-add, and the transposed convolutions that become one.
#include "ops/resampling.h"

#include <gmock/gmock.h>

#include "differential/compare.h"
#include "harness/patterns.h"
#include "ops/convolution.h"
#include "ops/overlap_add.h"

namespace weft::differential {
namespace {

using ir::Shape;
using ir::Value;
using testing::HasSubstr;

Value interpolated(Maker& maker, Value x, int axis, ir::Dim size, int64_t taps) {
  const Value drift = iota(maker.graph, {size, taps}, 0) + cast(maker.constant(int32, {taps}), int64);
  const Value indices = max(min(drift, size_value(maker.graph, x.size(axis) - 1)), 0.0);
  return ir::apply(ops::Interpolate{axis}, {x, indices, maker.tensor(float32, {size, taps})});
}

std::vector<Value> interpolation(Maker& maker) {
  const Value x = maker.tensor(maker.of({float32, float32, uint8, int8, int16}),
                               {maker.size(1, 3), maker.size(1, 70), maker.size(1, 40), maker.of({1, 1, 3, 4, 9, 70})});
  const Value y =
      maker.one_in(2) ? x : interpolated(maker, x, maker.of({0, 1, 1, 1, 2}), maker.size(1, 9), maker.of({2, 3}));
  return {interpolated(maker, y, maker.of({1, 2, 2, 3}), maker.size(0, 50), maker.of({1, 2, 2, 4, 7}))};
}

std::vector<Value> overlaps(Maker& maker) {
  const int rank = 1 + maker.below(3);
  ops::OverlapAdd op;
  Shape shape{maker.size(0, 2), maker.of({1, 2, 3, 9})};
  shape.resize(2 + 2 * rank);
  for (int axis = 0; axis < rank; ++axis) {
    shape[2 + axis] = maker.between(1, rank == 1 ? 40 : 4);
    shape[2 + rank + axis] = maker.size(1, axis + 1 == rank ? 20 : 4);
    op.axes.push_back({maker.size(1, 60 / rank), maker.below(4), maker.of({1, 1, 2, 5}), maker.of({1, 1, 2, 3})});
  }
  // In any layout.
  const std::vector<int> axes = maker.permutation(2 + 2 * rank);
  Shape stored(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) stored[axes[axis]] = shape[axis];
  return {ir::apply(op, {transpose(maker.input(float32, stored), axes)})};
}

std::vector<Value> narrow_transposed_convolution(Maker& maker) {
  const int rank = 1 + maker.below(3);
  const int64_t groups = maker.of({1, 1, 2});
  const int64_t outputs = maker.of({1, 2, 3, 7});
  const DataType type = maker.of({float32, float32, float16});
  Shape image{maker.size(1, 2), groups * maker.between(4, 12)};
  Shape filter{image[1], outputs};
  ops::ConvTranspose2d op{Shape(), ops::Integers(), ops::Integers(), Shape(), {}, groups};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = maker.between(2, rank == 1 ? 40 : 3);
    image.push_back(maker.size(2, 12 / rank));
    filter.emplace_back(maker.between(2, 2 * stride));
    op.padding->insert(op.padding->end(), {maker.below(2), maker.below(2)});
    op.strides->push_back(stride);
    op.dilations->push_back(maker.of({1, 1, 2}));
    op.output_padding->emplace_back(maker.below(stride));
  }
  if (maker.one_in(3)) {
    op.input_layout = InputLayout::nhwc;
    op.filter_layout = ConvTranspose2dFilterLayout::ohwi;
    std::rotate(image.begin() + 1, image.begin() + 2, image.end());
    std::ranges::rotate(filter, filter.begin() + 1);
  }
  const Value bias = maker.one_in(2) ? maker.constant(type, {groups * outputs}) : Value();
  return {ir::apply(op, {maker.tensor(type, image), maker.tensor(type, filter), bias})};
}

TEST(Resampling, Interpolation) {
  expect_like_reference(80, interpolation);
  expect_same_at_any_thread_count(8, interpolation);
}

TEST(Resampling, OverlapAdd) {
  expect_like_reference(120, overlaps);
  expect_same_at_any_thread_count(12, overlaps);
}

TEST(Resampling, NarrowTransposedConvolutions) {
  for (int seed = 0; seed < 8; ++seed)
    EXPECT_THAT(plan_of(narrow_transposed_convolution, {}, seed), HasSubstr("overlap-add")) << seed;
  expect_like_reference(40, narrow_transposed_convolution);
}

TEST(Plans, ShrinkingToTheNearestPixelsIsOneGather) {
  const auto recipe = [](Maker& maker) {
    const Value x = maker.tensor(maker.of({float32, uint8}), {2, 9, 20, 30, maker.of({1, 3})});
    const Shape sizes{maker.between(2, 8), maker.between(2, 19), maker.between(2, 29)};
    return std::vector{ir::apply(ops::Resample2d{.sizes = sizes, .axes = {1, 2, 3}}, {x + maker.input(x.type(), {})})};
  };
  EXPECT_THAT(plan_of(recipe), testing::AllOf(HasSubstr("gather"), Not(harness::HasPattern("gather[^]*gather"))));
  expect_like_reference(12, recipe);
}

TEST(Plans, EnlargingByWholeFactorsIsOnePass) {
  const auto recipe = [](Maker& maker) {
    const DataType type = maker.of({float32, uint8, int16, int64});
    const Value x =
        maker.tensor(type, {maker.size(1, 3), maker.size(1, 9), maker.size(1, 40), maker.of({1, 1, 3, 20})});
    const Shape sizes{x.size(1) * maker.of({1, 2, 2, 3}), x.size(2) * maker.of({2, 2, 2, 4, 9})};
    const Value y = ir::apply(ops::Resample2d{.sizes = sizes, .axes = {1, 2}}, {x + maker.input(type, {})});
    return std::vector{maker.one_in(2) ? y : ir::concat({maker.input(type, y.shape()), y}, maker.of({3, 3, 2, 1}))};
  };
  EXPECT_THAT(plan_of(recipe), HasSubstr("repeat"));
  expect_like_reference(60, recipe);
}

TEST(Plans, InterpolationOfAFrameIsOneStep) {
  const auto recipe = [](Maker& maker) {
    return std::vector{interpolated(maker, interpolated(maker, maker.input(uint8, {64, 100, 3}), 0, 30, 4), 1, 40, 4)};
  };
  const bool has_vectors = Engine().kernels->lanes > 3;
  EXPECT_THAT(plan_of(recipe), HasSubstr(has_vectors ? "two axes, on transposed lines" : "two axes"));
}

}  // namespace
}  // namespace weft::differential
