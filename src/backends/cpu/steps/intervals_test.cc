#include "backends/cpu/steps/intervals.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "eval/evaluate.h"

namespace weft::cpu {
namespace {

// Every operation on a few numbers of every kind: whatever bounds are claimed must hold each result, and no NaN.
TEST(Intervals, HoldWhatTheOperationsGive) {
  const std::vector<double> numbers{-HUGE_VAL, -3e38, -0x1p60, -70000, -128,   -1.5, -1,
                                    0,         0.25,  1,       127,    0x1p31, 3e38, HUGE_VAL};
  std::mt19937 random(0);
  int known = 0;
  for (int trial = 0; trial < 40'000; ++trial) {
    const auto any_type_of = [&] { return std::array{float32, float16, int8, int64, uint32, boolean}[random() % 6]; };
    constexpr int first = static_cast<int>(ScalarOp::cast);
    const auto op = static_cast<ScalarOp>(first + random() % (static_cast<int>(ScalarOp::select) + 1 - first));
    const DataType type = any_type_of();
    if (!ir::info(op).types.contains(type)) continue;
    ir::Expression expression;
    std::array<Interval, 3> operands;
    std::array<Scalar, 3> elements;
    for (int number = 0; number < 3; ++number) {
      const DataType own = op == ScalarOp::select && number == 0 ? boolean : type;
      std::array<Scalar, 3> picks;
      for (Scalar& pick : picks) pick = Scalar::from_real(own, numbers[random() % numbers.size()]);
      std::ranges::sort(picks, {}, &Scalar::real);
      operands[number] = {picks[0].real(), picks[2].real()};
      elements[number] = picks[1];
      expression.operand(number, own);
    }
    op == ScalarOp::cast ? expression.cast(0, any_type_of()) : expression.apply(op, 0, 1, 2);
    std::array<Interval, 4> values;
    const Interval bounds = bounds_of(expression, operands, values.data());
    if (!bounds.is_known()) continue;
    ++known;
    const double result = eval::compute(op, expression.type(), elements[0], elements[1], elements[2]).real();
    ASSERT_TRUE(bounds.low <= result && result <= bounds.high) << print(expression) << " of " << to_string(elements[0])
                                                               << " and " << to_string(elements[1]) << " is " << result;
  }
  EXPECT_GT(known, 0);
}

TEST(Intervals, DecideACausalMaskAwayFromItsDiagonal) {
  ir::Expression mask;
  const int is_past = mask.apply(ScalarOp::less_equal, mask.operand(0, int64), mask.operand(1, int64));
  const int zero = mask.literal(Scalar::from_real(float32, 0));
  mask.apply(ScalarOp::select, is_past, zero, mask.literal(Scalar::from_real(float32, -1e4)));
  const auto for_keys = [&](double first, double last) {
    std::array<Interval, 6> values;
    const Interval bounds = bounds_of(mask, std::array{Interval{first, last}, Interval{128, 175}}, values.data());
    return std::pair{bounds.low, bounds.high};
  };
  EXPECT_EQ(for_keys(0, 128), std::pair(0.0, 0.0));
  EXPECT_EQ(for_keys(128, 255), std::pair(-1e4, 0.0));
  EXPECT_EQ(for_keys(176, 255), std::pair(-1e4, -1e4));
}

}  // namespace
}  // namespace weft::cpu
