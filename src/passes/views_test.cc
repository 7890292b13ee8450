#include "passes/views.h"

#include "harness/pass.h"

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

}  // namespace
}  // namespace weft::passes
