
#include "passes/canonical.h"

#include "harness/pass.h"
#include "ops/normalization.h"

namespace weft::passes {
namespace {

using Canonicalize = harness::PassTest;
using ir::Value;

TEST_F(Canonicalize, JoinsViews) {
  const Value x = input(float32, {4, 6});
  expect_rewrite({slice(transpose(x, {1, 0}), 0, 5, 3, -2)}, {canonicalize}, R"(
      %1 = view(%0) {(d1, d0)} : float32[6,4]
      %2 = view(%1) {(-2*d0 + 5, d1)} : float32[3,4]
      return %2)",
                 R"(
      %1 = view(%0) {(d1, -2*d0 + 5)} : float32[3,4]
      return %1)");
}

TEST_F(Canonicalize, JoinsReshapesAndTakesUnitAxesIntoViews) {
  const Value x = input(float32, {2, 3});
  expect_rewrite({broadcast(reshape(reshape(x, {6}), {2, 1, 3}), {2, 4, 3})}, {canonicalize}, R"(
      %1 = reshape(%0) : float32[6]
      %2 = reshape(%1) : float32[2,1,3]
      %3 = view(%2) {(d0, 0, d2)} : float32[2,4,3]
      return %3)",
                 R"(
      %1 = view(%0) {(d0, d2)} : float32[2,4,3]
      return %1)");
}

TEST_F(Canonicalize, ALongChainThatUndoesItselfGoes) {
  Value chain = input(float32, {1, 2, 3});
  for (int turn = 0; turn < 300; ++turn) chain = transpose(chain, {1, 2, 0});
  expect_rewrite({take(reshape(chain, {1, 1, 2, 3}), 0, 0)}, {canonicalize}, "", "return %0");
}

TEST_F(Canonicalize, KeepsPaddingTransposesOfDataAndSharedCopies) {
  const Value turned = transpose(input(float32, {2, 3}), {1, 0});
  const Value copy = reshape(turned, {6});
  const Value padded = pad(turned, {1, 0}, {0, 0}, Scalar::from_real(float32, 7));
  expect_unchanged({slice(padded, 0, 0, 2), reshape(turned, {3, 1, 2}), reshape(copy, {2, 3}), copy}, {canonicalize});
}

using DelayPadding = harness::PassTest;

TEST_F(DelayPadding, MovesItPastUnitAxesAndTransposes) {
  const Value padded = pad(input(float32, {2, 3}), {1, 0}, {2, 0}, Scalar::from_real(float32, 7));
  expect_rewrite({transpose(reshape(padded, {5, 3, 1}), {1, 2, 0})}, {delay_padding}, "", R"(
      %1 = reshape(%0) : float32[2,3,1]
      %2 = view(%1) {(d2, d0, d1)} : float32[3,1,2]
      %3 = view(%2) {(d0, d1, d2 + -1) else 7} : float32[3,1,5]
      return %3)");
}

TEST_F(DelayPadding, LeavesWhatIsSharedOrMergesAPaddedAxis) {
  const auto padded = [&] { return pad(input(float32, {2, 3}), {1, 0}, {1, 0}, Scalar::from_real(float32, 0)); };
  const Value shared = padded();
  expect_unchanged({transpose(shared, {1, 0}), shared, reshape(padded(), {12})}, {delay_padding});
}

using CommonSubexpressions = harness::PassTest;
using ir::Value;

TEST_F(CommonSubexpressions, MergesEqualMapsOnceTheyAreFused) {
  const Value x = input(float32, {2});
  expect_rewrite({ir::concat({-x, -x}, 0)}, merge_fused_maps, "", R"(
      %1 = map(%0) {neg(x0)} : float32[2]
      %2 = concat(%1, %1) {axis 0} : float32[4]
      return %2)");
}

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
