// Every scalar operation and cast, on every type, over that type's whole range.
#include <gtest/gtest.h>

#include <cmath>

#include "differential/compare.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Value;

// Long enough for whole vectors and a tail.
Value operand(Maker& maker, DataType type) {
  const ir::Shape shape{331};
  return bit_width(type) == 4 ? cast(maker.input(int8, shape), type) : maker.input(type, shape);
}

TEST(RandomScalars, Casts) {
  const auto recipe = [](Maker& maker) {
    std::vector<Value> outputs;
    for (const DataType from : all_data_types) {
      for (const DataType to : all_data_types) outputs.push_back(cast(operand(maker, from), to));
    }
    return outputs;
  };
  expect_like_reference(2, recipe, Data::extremes);
}

TEST(RandomScalars, IdiomsRoundAsTheirPartsDo) {
  const auto recipe = [](Maker& maker) {
    const auto real = [&] { return maker.one_in(4) ? take(operand(maker, float32), 0, 0) : operand(maker, float32); };
    const auto arithmetic = {ScalarOp::add, ScalarOp::sub, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
    std::vector<Value> outputs;
    for (const ScalarOp first : arithmetic) {
      for (const ScalarOp second : arithmetic) {
        outputs.push_back(map(second, {map(first, {real(), real()}), real()}));
        outputs.push_back(map(second, {real(), map(first, {real(), real()})}));
      }
    }
    for (const DataType type : {int8, uint8, int4}) {
      outputs.push_back(cast(map(ScalarOp::round_even, operand(maker, float32) / real()) + real(), type));
      outputs.push_back((cast(operand(maker, type), float32) - real()) * real());
    }
    const Value x = operand(maker, float32);
    const auto integer = [&] { return operand(maker, int32); };
    // Equality is rare among random numbers.
    const Value near_x = select(operand(maker, boolean), x, real());
    outputs.push_back((x - real()) * real() + real());
    outputs.push_back(min(max(x * real() + real(), real()), real()));
    outputs.push_back(select(map(ScalarOp::less, {x, real()}), x * real(), x));
    outputs.push_back(select(map(ScalarOp::less, {x, real()}), real() * x, near_x));
    outputs.push_back(x / (map(ScalarOp::abs, x) + real()));
    outputs.push_back(map(ScalarOp::equal, {map(ScalarOp::abs, x), near_x}));
    const Value wins = map(ScalarOp::bit_or, {map(ScalarOp::equal, {x, near_x}), map(ScalarOp::not_equal, {x, x})});
    outputs.push_back(select(wins, integer(), integer()));
    outputs.push_back(near_x);
    return outputs;
  };
  expect_like_reference(4, recipe, Data::extremes);
}

// The first few are the floats nearest to multiples of pi / 2, which leave the least after a reduction.
TEST(RandomScalars, SinesOfLargeAngles) {
  const auto recipe = [](Maker& maker) {
    std::vector<Value> parts;
    for (const double hard : {0x1.f37c8ap+95, 0x1.47d0fep+34, 0x1.f9cbe2p+7, 0x1p18, 0x1.fffffep+127})
      parts.push_back(maker.input(float32, {1}) * 0.0 + hard);
    for (int exponent = 10; exponent < 126; exponent += 3)
      parts.push_back(maker.input(float32, {21}) * std::ldexp(1.0, exponent));
    const Value x = ir::concat(parts, 0);
    return std::vector{map(ScalarOp::sin, x), map(ScalarOp::cos, x), map(ScalarOp::tan, x)};
  };
  expect_like_reference(3, recipe, Data::reals, {.ulps = 4});
}

// Large numbers take another path than small ones.
TEST(RandomScalars, ModerateNumbers) {
  const auto recipe = [](Maker& maker) {
    const Value x = operand(maker, float32) * maker.of({1.0, 1e5, 1e9});
    const Value a = cast(x, int32);
    const Value b = cast(operand(maker, float32) * 9.0, int32);
    return std::vector{cast(x, int64), a / b, map(ScalarOp::rem, {a, b})};
  };
  expect_like_reference(8, recipe, Data::reals);
}

TEST(RandomScalars, Operations) {
  for (auto op = ScalarOp::neg; op <= ScalarOp::select; op = ScalarOp(static_cast<int>(op) + 1)) {
    SCOPED_TRACE(info(op).name);
    const auto recipe = [op](Maker& maker) {
      std::vector<Value> outputs;
      for (const DataType type : all_data_types) {
        if (!info(op).types.contains(type)) continue;
        std::vector<ir::MapOperand> operands;
        for (int at = 0; at < info(op).arity; ++at) {
          const Value x = operand(maker, op == ScalarOp::select && at == 0 ? boolean : type);
          operands.emplace_back(at > 0 && maker.one_in(3) ? take(x, 0, 0) : x);
        }
        outputs.push_back(map(op, operands));
      }
      return outputs;
    };
    const bool approximates = (op >= ScalarOp::exp && op <= ScalarOp::gelu) || op == ScalarOp::pow;
    expect_like_reference(3, recipe, Data::extremes, {.ulps = approximates ? 8.0 : 0.0});
  }
}

}  // namespace
}  // namespace weft::differential
