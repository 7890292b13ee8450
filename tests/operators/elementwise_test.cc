#include <cstdint>
#include <numbers>

#include "operators/fixture.h"

namespace weft {
namespace {

using std::numbers::e;
using std::numbers::ln2;
using std::numbers::pi;

TEST_P(Operators, ArithmeticBroadcasts) {
  for (const DataType type : types_of("add")) {
    const Operand a = given(type, {2, 2}, {6, 4, 2, 8});
    const Operand b = weights(type, {2}, {1, 2});
    expect(builder.add(a, b), type, {2, 2}, {7, 6, 3, 10});
    expect(builder.sub(a, b), type, {2, 2}, {5, 2, 1, 6});
    expect(builder.mul(a, b), type, {2, 2}, {6, 8, 2, 16});
    expect(builder.div(a, b), type, {2, 2}, {6, 2, 2, 4});
    expect(builder.max(a, weights(type, {}, {5})), type, {2, 2}, {6, 5, 5, 8});
    expect(builder.min(given(type, {2, 1}, {1, 5}), b), type, {2, 2}, {1, 1, 1, 2});
    expect(builder.pow(a, b), type, {2, 2}, {6, 16, 2, 64});
  }
}

TEST_P(Operators, BroadcastingReachesRankEight) {
  const Operand a = given(float32, {2, 1, 1, 1, 1, 1, 1, 2}, {1, 2, 3, 4});
  expect(builder.add(a, weights(float32, {2, 1, 1, 1}, {10, 20})), float32, {2, 1, 1, 1, 2, 1, 1, 2},
         {11, 12, 21, 22, 13, 14, 23, 24});
}

TEST_P(Operators, IntegerDivisionTruncatesAndNeverTraps) {
  for (const auto& [type, lowest] :
       {std::pair<DataType, int64_t>{int8, INT8_MIN}, {int32, INT32_MIN}, {int64, INT64_MIN}}) {
    expect(builder.div(given(type, {5}, {7, -7, 7, 0, lowest}), weights(type, {5}, {-2, 2, 0, 0, -1})), type, {5},
           {-3, -3, 0, 0, lowest});
    expect(builder.abs(given(type, {}, {lowest})), type, {}, {lowest});
    expect(builder.neg(given(type, {}, {lowest})), type, {}, {lowest});
    expect(builder.pow(given(type, {6}, {2, 1, -1, -1, 0, 0}), weights(type, {6}, {-1, -5, -3, -2, -1, 0})), type, {6},
           {0, 1, -1, 1, 0, 1});
  }
  for (const DataType type : {uint8, uint32, uint64}) {
    expect(builder.div(given(type, {2}, {7, 7}), weights(type, {2}, {2, 0})), type, {2}, {3, 0});
  }
}

TEST_P(Operators, IntegersWrap) {
  expect(builder.add(given(int8, {}, {127}), weights(int8, {}, {1})), int8, {}, {-128});
  expect(builder.add(given(int32, {}, {INT32_MAX}), weights(int32, {}, {1})), int32, {}, {INT32_MIN});
  expect(builder.sub(given(uint32, {}, {0}), weights(uint32, {}, {1})), uint32, {}, {UINT32_MAX});
  expect(builder.mul(given(int64, {}, {INT64_MAX}), weights(int64, {}, {2})), int64, {}, {-2});
  expect(builder.pow(given(uint8, {}, {3}), weights(uint8, {}, {6})), uint8, {}, {729 % 256});
  // The sum wraps before it is halved.
  const Operand big = given(uint8, {}, {200});
  expect(builder.div(builder.add(big, big), weights(uint8, {}, {2})), uint8, {}, {72});
}

TEST_P(Operators, WideIntegersKeepEveryBit) {
  for (const auto& [type, top] : {std::pair<DataType, uint64_t>{int32, INT32_MAX},
                                  {uint32, UINT32_MAX},
                                  {int64, INT64_MAX},
                                  {uint64, UINT64_MAX}}) {
    const Operand a = given(type, {2}, {top, 1});
    const Operand b = weights(type, {}, {top - 1});
    expect(builder.greater(a, b), uint8, {2}, {1, 0});
    expect(builder.max(a, b), type, {2}, {top, top - 1});
    expect(builder.div(a, weights(type, {}, {3})), type, {2}, {top / 3, 0});
    expect(builder.clamp(a, {.max_value = top - 2}), type, {2}, {top - 2, 1});
  }
}

TEST_P(Operators, PowerOfFloats) {
  for (const DataType type : types_of("sqrt")) {
    expect_near(builder.pow(given(type, {7}, {-2, -2, 4, 2, 0, 0, not_a_number}),
                            weights(type, {7}, {3, 0.5, 0.5, -2, 0, -1, 0})),
                type, {7}, {-8, not_a_number, 2, 0.25, 1, infinity, 1});
  }
}

TEST_P(Operators, Comparisons) {
  for (const DataType type : types_of("equal")) {
    const Operand a = given(type, {3}, {1, 2, 3});
    const Operand b = weights(type, {}, {2});
    expect(builder.equal(a, b), uint8, {3}, {0, 1, 0});
    expect(builder.not_equal(a, b), uint8, {3}, {1, 0, 1});
    expect(builder.greater(a, b), uint8, {3}, {0, 0, 1});
    expect(builder.greater_or_equal(a, b), uint8, {3}, {0, 1, 1});
    expect(builder.lesser(a, b), uint8, {3}, {1, 0, 0});
    expect(builder.lesser_or_equal(a, b), uint8, {3}, {1, 1, 0});
  }
}

TEST_P(Operators, NaNIsUnorderedAndSpreads) {
  for (const DataType type : types_of("isNaN")) {
    const Operand a = given(type, {3}, {not_a_number, 1, not_a_number});
    const Operand b = weights(type, {3}, {1, not_a_number, not_a_number});
    expect(builder.not_equal(a, b), uint8, {3}, {1});
    for (const Operand& never : {builder.equal(a, b), builder.greater(a, b), builder.greater_or_equal(a, b),
                                 builder.lesser(a, b), builder.lesser_or_equal(a, b)}) {
      expect(never, uint8, {3}, {0});
    }
    expect(builder.max(a, b), type, {3}, {not_a_number});
    expect(builder.min(a, b), type, {3}, {not_a_number});
    expect(builder.relu(a), type, {3}, {not_a_number, 1, not_a_number});
    expect(builder.clamp(a, {.min_value = 2, .max_value = 3}), type, {3}, {not_a_number, 2, not_a_number});
    expect(builder.sign(a), type, {3}, {0, 1, 0});

    const Operand special = given(type, {4}, {not_a_number, infinity, -infinity, 65504});
    expect(builder.is_nan(special), uint8, {4}, {1, 0, 0, 0});
    expect(builder.is_infinite(special), uint8, {4}, {0, 1, 1, 0});
  }
}

TEST_P(Operators, EveryNonzeroByteIsTrue) {
  const Operand a = given(uint8, {4}, {0, 0, 2, 128});
  const Operand b = weights(uint8, {4}, {0, 255, 0, 1});
  expect(builder.logical_and(a, b), uint8, {4}, {0, 0, 0, 1});
  expect(builder.logical_or(a, b), uint8, {4}, {0, 1, 1, 1});
  expect(builder.logical_xor(a, b), uint8, {4}, {0, 1, 1, 0});
  expect(builder.logical_not(a), uint8, {4}, {1, 1, 0, 0});
  for (const DataType type : types_of("where", 1)) {
    expect(builder.where(a, given(type, {2, 1}, {1, 2}), weights(type, {}, {7})), type, {2, 4},
           {7, 7, 1, 1, 7, 7, 2, 2});
  }
}

TEST_P(Operators, SignedFunctions) {
  for (const DataType type : types_of("abs")) {
    const Operand x = given(type, {3}, {-3, 0, 2});
    expect(builder.abs(x), type, {3}, {3, 0, 2});
    expect(builder.neg(x), type, {3}, {3, 0, -2});
    expect(builder.sign(x), type, {3}, {-1, 0, 1});
    expect(builder.relu(x), type, {3}, {0, 0, 2});
    expect(builder.prelu(x, weights(type, {2, 1}, {2, -1})), type, {2, 3}, {-6, 0, 2, 3, 0, 2});
  }
}

TEST_P(Operators, Rounding) {
  for (const DataType type : types_of("ceil")) {
    const Operand x = given(type, {5}, {-2.5, -0.75, 0.5, 1.5, 3});
    expect(builder.ceil(x), type, {5}, {-2, 0, 1, 2, 3});
    expect(builder.floor(x), type, {5}, {-3, -1, 0, 1, 3});
    expect(builder.round_even(x), type, {5}, {-2, -1, 0, 2, 3});
  }
}

// tests/accuracy sweeps these over their whole range.
TEST_P(Operators, Functions) {
  for (const DataType type : types_of("exp")) {
    const auto at = [&](double x, double y) { return given(type, {2}, {x, y}); };
    expect(builder.sqrt(at(2.25, -1)), type, {2}, {1.5, not_a_number});
    expect(builder.reciprocal(at(-4, 0)), type, {2}, {-0.25, infinity});
    expect_near(builder.exp(at(0, 1)), type, {2}, {1, e});
    expect_near(builder.log(at(2, 0)), type, {2}, {ln2, -infinity});
    expect_near(builder.sin(at(0, pi / 6)), type, {2}, {0, 0.5});
    expect_near(builder.cos(at(0, pi / 3)), type, {2}, {1, 0.5});
    expect_near(builder.tan(at(0, pi / 4)), type, {2}, {0, 1});
    expect_near(builder.erf(at(-1, 10)), type, {2}, {-0.8427007929, 1});
    expect_near(builder.gelu(at(1, -1)), type, {2}, {0.8413447461, -0.1586552539});
    expect_near(builder.sigmoid(at(0, ln2)), type, {2}, {0.5, 2.0 / 3});
    expect_near(builder.tanh(at(ln2, -100)), type, {2}, {0.6, -1});
    expect_near(builder.softplus(at(0, 1000)), type, {2}, {ln2, 1000});
    expect(builder.softsign(at(3, -infinity)), type, {2}, {0.75, -1});
    expect_near(builder.hard_swish(given(type, {4}, {-infinity, -1.5, 1.5, 4})), type, {4}, {0, -0.375, 1.125, 4});
  }
}

TEST_P(Operators, ActivationsWithCoefficients) {
  for (const DataType type : types_of("elu")) {
    const Operand x = given(type, {3}, {-4, -1, 4});
    expect_near(builder.leaky_relu(x), type, {3}, {-0.04, -0.01, 4});
    expect(builder.leaky_relu(x, {.alpha = 2}), type, {3}, {-8, -2, 4});
    expect_near(builder.elu(given(type, {2}, {-ln2, 3}), {.alpha = 4}), type, {2}, {-2, 3});
    expect_near(builder.hard_sigmoid(x), type, {3}, {0, 0.3, 1});
    expect(builder.hard_sigmoid(x, {.alpha = -0.125, .beta = 0.25}), type, {3}, {0.75, 0.375, 0});
    expect(builder.linear(x, {.alpha = 0.5, .beta = 1}), type, {3}, {-1, 0.5, 3});
  }
  // In float16, 2049 is 2048.
  expect(builder.linear(given(float16, {}, {1}), {.alpha = 2049, .beta = -2048}), float16, {}, {0});
}

TEST_P(Operators, Clamp) {
  for (const DataType type : types_of("clamp")) {
    const Operand x = given(type, {3}, {1, 3, 6});
    expect(builder.clamp(x), type, {3}, {1, 3, 6});
    expect(builder.clamp(x, {.min_value = 2, .max_value = 5}), type, {3}, {2, 3, 5});
    expect(builder.clamp(x, {.min_value = not_a_number, .max_value = 1e30}), type, {3}, {1, 3, 6});
  }
  expect(builder.clamp(given(int32, {2}, {0, 9}), {.min_value = 2.5, .max_value = 3.5}), int32, {2}, {2, 4});
}

TEST_P(Operators, ScalarConstantsSaturateAndRoundToEven) {
  const auto scalar = [&](DataType type, Number value) { return builder.identity(builder.constant(type, value)); };
  expect(scalar(int8, 300), int8, {}, {127});
  expect(scalar(uint32, -1), uint32, {}, {0});
  expect(scalar(int32, -2.5), int32, {}, {-2});
  expect(scalar(int32, not_a_number), int32, {}, {0});
  expect(scalar(int64, UINT64_MAX), int64, {}, {INT64_MAX});
  expect(scalar(int4, -100), int4, {}, {-8});
  expect(scalar(float16, 65520), float16, {}, {infinity});
}

TEST_P(Operators, OneValueMayServeSeveralOutputs) {
  const Operand x = given(float32, {2}, {1, -2});
  const Operand negated = builder.neg(x);
  expect(builder.identity(x), float32, {2}, {1, -2});
  expect(negated, float32, {2}, {-1, 2});
  expect(negated, float32, {2}, {-1, 2});
  expect(builder.reshape(negated, {2, 1}), float32, {2, 1}, {-1, 2});
  expect(builder.relu(negated), float32, {2}, {0, 2});
}

}  // namespace
}  // namespace weft
