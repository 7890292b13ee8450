#include "passes/common_subexpressions.h"

#include "harness/pass.h"
#include "ops/normalization.h"

namespace weft::passes {
namespace {

using CommonSubexpressions = harness::PassTest;
using ir::Value;

TEST_F(CommonSubexpressions, MergesAContractionWithWhatFollowsIt) {
  const Value x = input(float32, {2, 3});
  const auto layer = [&] { return max(contract(-x, "mk", x, "nk", "mn"), 0.0); };
  expect_rewrite({layer() + layer()}, merge_common_subexpressions, "", R"(
      %1 = map(%0) {neg(x0)} : float32[2,3]
      %2 = contract(%1, %0) {(d0, d2) * (d1, d2) over [3]} : float32[2,2]
      %3 = map(%2) {max(x0, 0)} : float32[2,2]
      %4 = map(%3, %3) {add(x0, x1)} : float32[2,2]
      return %4)");
}

TEST_F(CommonSubexpressions, TellsOperatorsApartByTheirOptions) {
  const Value x = input(float32, {2, 2});
  const auto softmax = [&](int axis) { return ir::apply(ops::Softmax{axis}, {x}); };
  expect_rewrite({softmax(0), softmax(1), softmax(0)}, merge_common_subexpressions, R"(
      %1 = softmax(%0) {axis = 0} : float32[2,2]
      %2 = softmax(%0) {axis = 1} : float32[2,2]
      %3 = softmax(%0) {axis = 0} : float32[2,2]
      return %1, %2, %3)",
                 R"(
      %1 = softmax(%0) {axis = 0} : float32[2,2]
      %2 = softmax(%0) {axis = 1} : float32[2,2]
      return %1, %2, %1)");
}

TEST_F(CommonSubexpressions, LeavesWhatFusesAndWhatMustRoundAsWritten) {
  const Value x = input(int8, {4});
  const Value exact = reduce(ir::Combiner::sum, x, {0});
  graph.set_sensitivity(exact.node(), ir::Sensitivity::direct);
  expect_unchanged({cast(x, float32) * 2.0, cast(x, float32) + 2.0, exact, reduce(ir::Combiner::sum, x, {0})},
                   merge_common_subexpressions);
}

}  // namespace
}  // namespace weft::passes
