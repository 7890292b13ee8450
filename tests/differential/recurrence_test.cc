// LSTMs and GRUs that the engine keeps rolled, against the same unrolled.
#include <gmock/gmock.h>

#include "differential/compare.h"
#include "ops/recurrent.h"

namespace weft::differential {
namespace {

using ir::Value;

std::vector<Value> recurrence(Maker& maker) {
  const int64_t hidden = maker.width(40);
  const bool is_lstm = maker.one_in(2);
  ops::Recurrence op{ops::GruCell{hidden, maker.one_in(2), maker.of({GruWeightLayout::zrn, GruWeightLayout::rzn})},
                     maker.one_in(2)};
  if (is_lstm) op.cell = ops::LstmCell{hidden, maker.of({LstmWeightLayout::iofg, LstmWeightLayout::ifgo})};
  const int64_t rows = (is_lstm ? 4 : 3) * hidden;
  const int64_t steps = maker.of({0, 2, 3, 7});  // The reference backend would force a dynamic number.
  const ir::Dim batch = maker.size(0, 9);
  const auto small = [&](const ir::Shape& shape) { return maker.tensor(float32, shape) * 0.125; };
  const auto state = [&] { return maker.input(float32, {batch, hidden}) * 0.25; };
  const Value given = maker.one_in(2) ? maker.input(float32, {steps, batch, rows})
                                      : transpose(maker.input(float32, {batch, steps, rows}), {1, 0, 2});
  const Value weight = small({rows, hidden});
  const Value bias = maker.one_in(2) ? small({rows}) : Value();
  const Value lengths = maker.one_in(2) ? maker.input(int64, {batch}) + 2.0 : Value();
  return maker.graph.add(op, {given, weight, bias, Value(), lengths, state(), is_lstm ? state() : Value()}).values();
}

TEST(Recurrences, MatchTheUnrolledSteps) {
  expect_like_reference(150, recurrence, Data::integers, {.absolute = 1e-5});
  expect_like_reference(30, recurrence, Data::integers, {.absolute = 1e-5, .precision = Precision::standard});
}

TEST(Recurrences, DoNotDependOnTheThreads) { expect_same_at_any_thread_count(20, recurrence); }

TEST(Recurrences, AreOneStepAtAnyLength) {
  const std::string plan = plan_of([](Maker& maker) {
    const Value weight = maker.constant(float32, {1, 64, 16});
    const ops::Lstm op{.steps = 50'000, .hidden_size = 16};
    return maker.graph.add(op, {maker.input(float32, {50'000, 1, 16}), weight, weight}).values();
  });
  EXPECT_THAT(plan, testing::HasSubstr("50000 steps of {gemm"));
  EXPECT_LT(std::ranges::count(plan, '\n'), 8);
}

}  // namespace
}  // namespace weft::differential
