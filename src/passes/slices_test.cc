#include "passes/slices.h"

#include "harness/pass.h"

namespace weft::passes {
namespace {

using HoistSlices = harness::PassTest;
using ir::Value;

TEST_F(HoistSlices, ComputesOneRowOfAMatmul) {
  const Value product =
      contract(input(float32, {5, 3}), "mk", constant(float32, {3, 2}, {3, 1, 2, -2, 0, 4}), "kn", "mn");
  expect_rewrite({take(-product, 0, 4)}, {hoist_slices}, "", R"(
      %1 = view(%0) {(d0 + 4, d1)} : float32[1,3]
      %2 = literal {3, 1, 2, -2, ...} : float32[3,2]
      %3 = contract(%1, %2) {(d0, d2) * (d2, d1) over [3]} : float32[1,2]
      %4 = map(%3) {neg(x0)} : float32[1,2]
      %5 = view(%4) {(0, d0)} : float32[2]
      return %5)");
}

TEST_F(HoistSlices, LeavesWeightsAndSharedProductsWhole) {
  const Value x = input(float32, {5, 3});
  const auto product = [&] { return contract(x, "mk", constant(float32, {3, 2}), "kn", "mn"); };
  const Value shared = product();
  expect_unchanged({take(product(), 1, 0), take(shared, 0, 1), shared}, {hoist_slices});
}

}  // namespace
}  // namespace weft::passes
