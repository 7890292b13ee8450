// Reductions, running sums, softmax and the normalisations.
#include <cstdint>
#include <numbers>

#include "operators/fixture.h"

namespace weft {
namespace {

using std::numbers::ln2;

TEST_P(Operators, ReductionsOfNumbers) {
  for (const DataType type : types_of("reduceSum")) {
    const Operand x = given(type, {2, 3}, counting(6));
    expect(builder.reduce_sum(x), type, {}, {21});
    expect(builder.reduce_sum(x, {.axes = {0}}), type, {3}, {5, 7, 9});
    expect(builder.reduce_sum(x, {.axes = {1}, .keep_dimensions = true}), type, {2, 1}, {6, 15});
    expect(builder.reduce_l1(x, {.axes = {1}}), type, {2}, {6, 15});
    expect(builder.reduce_sum_square(x, {.axes = {0}}), type, {3}, {17, 29, 45});
    expect(builder.reduce_product(x, {.axes = {1}}), type, {2}, {6, 120});
  }
  expect(builder.reduce_l1(given(int32, {2}, {-3, 4})), int32, {}, {7});
  expect(builder.reduce_sum(given(int32, {2}, {INT32_MAX, 1})), int32, {}, {INT32_MIN});
}

TEST_P(Operators, ReductionsOfFloats) {
  for (const DataType type : types_of("reduceMean")) {
    const Operand x = given(type, {2, 2}, {3, -4, 5, 12});
    expect(builder.reduce_l2(x, {.axes = {1}}), type, {2}, {5, 13});
    expect(builder.reduce_mean(x, {.axes = {1}}), type, {2}, {-0.5, 8.5});
    expect_near(builder.reduce_log_sum(x), type, {}, {4 * ln2});
    const Operand logits = given(type, {4, 2}, {1000, 1000, 0, -infinity, -infinity, -infinity, infinity, 0});
    expect_near(builder.reduce_log_sum_exp(logits, {.axes = {1}}), type, {4}, {1000 + ln2, 0, -infinity, infinity});
  }
}

TEST_P(Operators, Float16AccumulatesInFloat32) {
  expect(builder.reduce_sum(given(float16, {4096}, {1})), float16, {}, {4096});
  expect(builder.reduce_mean(given(float16, {4}, {60000})), float16, {}, {60000});
  expect(builder.reduce_l2(given(float16, {2}, {3072, 4096})), float16, {}, {5120});
  expect(builder.layer_normalization(given(float16, {1, 2}, {-60000, 60000})), float16, {1, 2}, {-1, 1});
  expect(builder.cumulative_sum(given(float16, {3}, {2048, 1, 1}), 0), float16, {3}, {2048, 2048, 2050});
}

TEST_P(Operators, ReductionOverNoAxesStillAppliesItsFunction) {
  const Operand x = given(float32, {2}, {-2, 1});
  const ReduceOptions none{.axes = std::vector<int>{}};
  expect(builder.reduce_l1(x, none), float32, {2}, {2, 1});
  expect(builder.reduce_sum_square(x, none), float32, {2}, {4, 1});
  expect(builder.reduce_log_sum(x, none), float32, {2}, {not_a_number, 0});
  expect(builder.reduce_mean(given(float32, {}, {3})), float32, {}, {3});
}

TEST_P(Operators, ReductionOverScatteredAxesOfRankEight) {
  const Operand x = given(float32, {2, 1, 1, 2, 1, 1, 1, 2}, counting(8));
  expect(builder.reduce_sum(x, {.axes = {7, 0, 2}}), float32, {1, 2, 1, 1, 1}, {14, 22});
}

TEST_P(Operators, ExtremesAndTheirFirstPositions) {
  for (const DataType type : types_of("reduceMax")) {
    const Operand x = given(type, {2, 3}, {5, 1, 5, 2, 2, 7});
    expect(builder.reduce_max(x, {.axes = {1}}), type, {2}, {5, 7});
    expect(builder.reduce_min(x, {.axes = {0}}), type, {3}, {2, 1, 5});
    expect(builder.arg_max(x, 1), int32, {2}, {0, 2});
    expect(builder.arg_min(x, 1, {.keep_dimensions = true, .output_data_type = int64}), int64, {2, 1}, {1, 0});
    expect(builder.arg_min(x, 0), int32, {3}, {1, 0, 0});
  }
  expect(builder.arg_max(given(uint64, {3}, {1, UINT64_MAX - 1, UINT64_MAX}), 0), int32, {}, {2});
}

TEST_P(Operators, TheFirstNaNIsTheExtreme) {
  const Operand x = given(float32, {2, 3}, {1, not_a_number, not_a_number, -infinity, -infinity, -infinity});
  expect(builder.reduce_max(x, {.axes = {1}}), float32, {2}, {not_a_number, -infinity});
  expect(builder.reduce_min(x, {.axes = {0}}), float32, {3}, {-infinity, not_a_number, not_a_number});
  expect(builder.arg_max(x, 1), int32, {2}, {1, 0});
  expect(builder.arg_min(x, 1), int32, {2}, {1, 0});
}

TEST_P(Operators, CumulativeSum) {
  for (const DataType type : types_of("cumulativeSum")) {
    const Operand x = given(type, {2, 3}, counting(6));
    expect(builder.cumulative_sum(x, 0), type, {2, 3}, {1, 2, 3, 5, 7, 9});
    expect(builder.cumulative_sum(x, 1, {.exclusive = true}), type, {2, 3}, {0, 1, 3, 0, 4, 9});
    expect(builder.cumulative_sum(x, 1, {.reversed = true}), type, {2, 3}, {6, 5, 3, 15, 11, 6});
    expect(builder.cumulative_sum(x, 1, {.exclusive = true, .reversed = true}), type, {2, 3}, {5, 3, 0, 11, 6, 0});
  }
}

TEST_P(Operators, Softmax) {
  for (const DataType type : types_of("softmax")) {
    const Operand x = given(type, {2, 2}, {0, ln2, 0, -infinity});
    expect_near(builder.softmax(x, 1), type, {2, 2}, {1.0 / 3, 2.0 / 3, 1, 0});
    expect_near(builder.softmax(x, 0), type, {2, 2}, {0.5, 1, 0.5, 0});
    expect(builder.softmax(given(type, {3, 2}, {-infinity, -infinity, not_a_number, 0, infinity, 0}), 1), type, {3, 2},
           {not_a_number});
  }
}

TEST_P(Operators, BatchNormalization) {
  for (const DataType type : types_of("batchNormalization")) {
    const Operand x = given(type, {2, 2}, {3, 10, 5, 2});
    const Operand mean = weights(type, {2}, {1, 2});
    const Operand variance = weights(type, {2}, {3, 15});
    expect(builder.batch_normalization(x, mean, variance, {.epsilon = 1}), type, {2, 2}, {1, 2, 2, 0});
    const BatchNormalizationOptions options{
        .scale = weights(type, {2}, {2, -4}), .bias = weights(type, {2}, {10, 20}), .axis = 0, .epsilon = 1};
    expect(builder.batch_normalization(x, mean, variance, options), type, {2, 2}, {12, 19, 17, 20});
  }
}

TEST_P(Operators, InstanceNormalization) {
  for (const DataType type : types_of("instanceNormalization")) {
    const Operand x = given(type, {1, 2, 1, 2}, {1, 7, 9, 3});
    // The variance is 9 in both channels.
    expect_near(builder.instance_normalization(x, {.epsilon = 7}), type, {1, 2, 1, 2}, {-0.75, 0.75, 0.75, -0.75});
    const InstanceNormalizationOptions options{.scale = weights(type, {2}, {2, 3}),
                                               .bias = weights(type, {2}, {10, 20}),
                                               .epsilon = 0,
                                               .layout = InputLayout::nhwc};
    expect_near(builder.instance_normalization(x, options), type, {1, 2, 1, 2}, {8, 23, 12, 17});
  }
}

TEST_P(Operators, LayerNormalization) {
  for (const DataType type : types_of("layerNormalization")) {
    const Operand x = given(type, {1, 2, 2}, {1, 5, 1, 5});
    expect_near(builder.layer_normalization(x, {.epsilon = 12}), type, {1, 2, 2}, {-0.5, 0.5, -0.5, 0.5});
    // The scale's axes are in the order of `axes`.
    const Operand scale = weights(type, {2, 2}, {1, 2, 3, 4});
    expect_near(builder.layer_normalization(x, {.scale = scale, .axes = {2, 1}, .epsilon = 0}), type, {1, 2, 2},
                {-1, 3, -2, 4});
    const Operand bias = weights(type, {2}, {10, 20});
    expect(builder.layer_normalization(x, {.bias = bias, .axes = {1}}), type, {1, 2, 2}, {10, 10, 20, 20});
    expect(builder.layer_normalization(x, {.bias = weights(type, {}, {9}), .axes = std::vector<int>{}}), type,
           {1, 2, 2}, {9});
  }
}

}  // namespace
}  // namespace weft
