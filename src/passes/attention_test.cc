#include "passes/attention.h"

#include "harness/pass.h"
#include "ops/attention.h"
#include "ops/normalization.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

class RaiseAttention : public harness::PassTest {
 protected:
  RaiseAttention() { tolerance = 1e-6; }

  static Value softmax(Value x) { return ir::apply(ops::Softmax{x.rank() - 1}, {x}); }
  static Value scores_of(Value query, Value key) { return contract(query, "hqd", key, "hkd", "hqk"); }
  static Value mixed(Value weights, Value value) { return contract(weights, "hqk", value, "hke", "hqe"); }

  Value q = input(float32, {4, 3, 8});
  Value k = input(float32, {4, 5, 8});
  Value v = input(float32, {4, 5, 2});
  ir::Rule exactly = raise_attention(false);
  ir::Rule freely = raise_attention(true);
};

TEST_F(RaiseAttention, TakesTheMapsBeforeTheSoftmaxAsTheyAre) {
  const Value capped = map(ScalarOp::tanh, scores_of(q, k) / 5.0) * 5.0;
  expect_rewrite({mixed(softmax(select(input(boolean, {3, 5}), capped, -1e9)), v)}, {exactly}, R"(
      %1 = view(%0) {(d1, d2)} : bool[4,3,5]
      %4 = contract(%2, %3) {(d0, d1, d3) * (d0, d2, d3) over [8]} : float32[4,3,5]
      %5 = map(%4) {div(x0, 5)} : float32[4,3,5]
      %6 = map(%5) {tanh(x0)} : float32[4,3,5]
      %7 = map(%6) {mul(x0, 5)} : float32[4,3,5]
      %8 = map(%1, %7) {select(x0, x1, -1000000000)} : float32[4,3,5]
      %9 = softmax(%8) {axis = 2} : float32[4,3,5]
      %11 = contract(%9, %10) {(d0, d1, d3) * (d0, d3, d2) over [5]} : float32[4,3,2]
      return %11)",
                 R"(
      %4 = view(%3) {(d1, d2)} : bool[4,3,5]
      %5 = attention(%0, %1, %2, _, _, _, %4) {select(x1, mul(tanh(div(x0, 5)), 5), -1000000000)} : float32[4,3,2]
      return %5)");
}

TEST_F(RaiseAttention, MovesScalesToTheScoresIfItMayRound) {
  expect_rewrite({mixed(softmax(scores_of(q * 0.5, k / 4.0)), v)}, {freely}, R"(
      %1 = map(%0) {mul(x0, 0.5)} : float32[4,3,8]
      %3 = map(%2) {div(x0, 4)} : float32[4,5,8]
      %4 = contract(%1, %3) {(d0, d1, d3) * (d0, d2, d3) over [8]} : float32[4,3,5]
      %5 = softmax(%4) {axis = 2} : float32[4,3,5]
      %7 = contract(%5, %6) {(d0, d1, d3) * (d0, d3, d2) over [5]} : float32[4,3,2]
      return %7)",
                 R"(
      %3 = attention(%0, %1, %2, _, _, _) {mul(x0, 0.125)} : float32[4,3,2]
      return %3)");
}

TEST_F(RaiseAttention, LeavesScalesWhereTheyAreOtherwise) {
  expect_rewrite({mixed(softmax(scores_of(q * 0.5, k)), v)}, {exactly}, "", R"(
      %1 = map(%0) {mul(x0, 0.5)} : float32[4,3,8]
      %4 = attention(%1, %2, %3, _, _, _) {x0} : float32[4,3,2]
      return %4)");
}

TEST_F(RaiseAttention, ReadsRepeatedHeadsOnce) {
  const auto repeated = [&](ir::Dim features) {
    return reshape(broadcast(input(float32, {2, 5, features}), {2, 2, 5, features}, {0, 2, 3}), {4, 5, features});
  };
  const Value scores = scores_of(q, repeated(8));
  expect_rewrite({mixed(softmax(scores), repeated(2))}, {exactly}, R"(
      %2 = view(%1) {(d0, d2, d3)} : float32[2,2,5,8]
      %3 = reshape(%2) : float32[4,5,8]
      %4 = contract(%0, %3) {(d0, d1, d3) * (d0, d2, d3) over [8]} : float32[4,3,5]
      %5 = softmax(%4) {axis = 2} : float32[4,3,5]
      %7 = view(%6) {(d0, d2, d3)} : float32[2,2,5,2]
      %8 = reshape(%7) : float32[4,5,2]
      %9 = contract(%5, %8) {(d0, d1, d3) * (d0, d3, d2) over [5]} : float32[4,3,2]
      return %9)",
                 R"(
      %2 = view(%1) {(d0, d2, d3)} : float32[2,1,5,8]
      %3 = reshape(%2) : float32[2,5,8]
      %5 = view(%4) {(d0, d2, d3)} : float32[2,1,5,2]
      %6 = reshape(%5) : float32[2,5,2]
      %7 = attention(%0, %3, %6, _, _, _) {x0} : float32[4,3,2]
      return %7)");
}

TEST_F(RaiseAttention, TakesTheShapeInWhichTheMaskIsAdded) {
  const Value masked = reshape(scores_of(q, k), {2, 2, 3, 5}) + input(float32, {2, 1, 1, 5});
  expect_rewrite({mixed(softmax(reshape(masked, {4, 3, 5})), v)}, {exactly}, R"(
      %2 = contract(%0, %1) {(d0, d1, d3) * (d0, d2, d3) over [8]} : float32[4,3,5]
      %3 = reshape(%2) : float32[2,2,3,5]
      %5 = view(%4) {(d0, 0, 0, d3)} : float32[2,2,3,5]
      %6 = map(%3, %5) {add(x0, x1)} : float32[2,2,3,5]
      %7 = reshape(%6) : float32[4,3,5]
      %8 = softmax(%7) {axis = 2} : float32[4,3,5]
      %10 = contract(%8, %9) {(d0, d1, d3) * (d0, d3, d2) over [5]} : float32[4,3,2]
      return %10)",
                 R"(
      %1 = reshape(%0) : float32[2,2,3,8]
      %3 = reshape(%2) : float32[2,2,5,8]
      %5 = reshape(%4) : float32[2,2,5,2]
      %7 = view(%6) {(d0, 0, 0, d3)} : float32[2,2,3,5]
      %8 = attention(%1, %3, %5, _, _, _, %7) {add(x0, x1)} : float32[2,2,3,2]
      %9 = reshape(%8) : float32[4,3,2]
      return %9)");
}

TEST_F(RaiseAttention, TakesASinkAndAGuardAgainstNan) {
  const Value joined = ir::concat({scores_of(q, k), input(float32, {4, 3, 1})}, 2);
  const Value weights = slice(softmax(joined), 2, 0, 5);
  expect_rewrite({mixed(select(map(ScalarOp::not_equal, {weights, weights}), 0.0, weights), v)}, {exactly}, R"(
      %2 = contract(%0, %1) {(d0, d1, d3) * (d0, d2, d3) over [8]} : float32[4,3,5]
      %4 = concat(%2, %3) {axis 2} : float32[4,3,6]
      %5 = softmax(%4) {axis = 2} : float32[4,3,6]
      %6 = view(%5) {(d0, d1, d2)} : float32[4,3,5]
      %7 = map(%6, %6) {not_equal(x0, x1)} : bool[4,3,5]
      %8 = map(%7, %6) {select(x0, 0, x1)} : float32[4,3,5]
      %10 = contract(%8, %9) {(d0, d1, d3) * (d0, d3, d2) over [5]} : float32[4,3,2]
      return %10)",
                 R"(
      %4 = reshape(%3) : float32[4,3]
      %5 = attention(%0, %1, %2, %4, _, _) {x0, NaN weights are 0} : float32[4,3,2]
      return %5)");
}

TEST_F(RaiseAttention, TakesAnyOrderOfAnEinsum) {
  expect_rewrite({contract(v, "hke", softmax(contract(k, "hkd", q, "hqd", "hqk")), "hqk", "qhe")}, {exactly}, R"(
      %3 = contract(%1, %2) {(d0, d2, d3) * (d0, d1, d3) over [8]} : float32[4,3,5]
      %4 = softmax(%3) {axis = 2} : float32[4,3,5]
      %5 = contract(%0, %4) {(d1, d3, d2) * (d1, d0, d3) over [5]} : float32[3,4,2]
      return %5)",
                 R"(
      %3 = attention(%0, %1, %2, _, _, _) {x0} : float32[4,3,2]
      %4 = view(%3) {(d1, d0, d2)} : float32[3,4,2]
      return %4)");
}

TEST_F(RaiseAttention, KeepsNarrowWeightsWideOnlyIfItMayRound) {
  const Value y = mixed(cast(cast(softmax(scores_of(q, k)), float16), float32), v);
  expect_unchanged({y}, {exactly}, "the weights are rounded to a narrow float, and that rounding must be kept");
  tolerance = 2e-3;
  expect_rewrite({y}, {freely}, "", R"(
      %3 = attention(%0, %1, %2, _, _, _) {x0} : float32[4,3,2]
      return %3)");
}

TEST_F(RaiseAttention, LeavesCachesAsTheyAreStored) {
  const Value keys = cast(input(float16, {4, 5, 8}), float32) * 0.5;
  const Value y = ops::Scores(q, keys).attend(cast(cast(v, bfloat16), float32));
  expect_rewrite({y}, {read_caches_in_place(true)}, "", R"(
      %3 = map(%2) {bfloat16(x0)} : bfloat16[4,5,2]
      %4 = attention(%0, %1, %3, _, _, _) {mul(x0, 0.5)} : float32[4,3,2]
      return %4)");
}

TEST_F(RaiseAttention, KeepsAScaleOfTheCacheUnlessItMayRound) {
  expect_unchanged({ops::Scores(q, k * 0.3).attend(v)}, {read_caches_in_place(false)});
}

TEST_F(RaiseAttention, SaysWhyItDeclines) {
  const Value scores = scores_of(q, k);
  const Value weights = softmax(scores);
  expect_unchanged({mixed(weights, v), scores}, {freely}, "the scores have another reader");
  expect_unchanged({mixed(weights, v), weights}, {freely}, "the weights have another reader");
  expect_unchanged({mixed(weights * 2.0, v)}, {freely}, "the weights are changed after the softmax");
  expect_unchanged({mixed(weights, constant(float32, {4, 5, 300}))}, {freely},
                   "the keys or the values are the weights of a wide layer, which a gemm packs only once");
}

}  // namespace
}  // namespace weft::passes
