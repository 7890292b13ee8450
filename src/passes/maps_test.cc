#include "passes/maps.h"

#include "harness/pass.h"

namespace weft::passes {
namespace {

using MapPasses = harness::PassTest;
using ir::Value;

TEST_F(MapPasses, InlineNumbersAndReduceStrength) {
  const Value x = input(float32, {4});
  const Value square = map(ir::ScalarOp::pow, {x, constant(float32, {}, {2})});
  expect_rewrite({square / 8.0, x / 3.0}, {inline_numbers, reduce_strength}, R"(
      %1 = literal {2} : float32[]
      %2 = view(%1) {()} : float32[4]
      %3 = map(%0, %2) {pow(x0, x1)} : float32[4]
      %4 = map(%3) {div(x0, 8)} : float32[4]
      %5 = map(%0) {div(x0, 3)} : float32[4]
      return %4, %5)",
                 R"(
      %1 = map(%0, %0) {mul(x0, x1)} : float32[4]
      %2 = map(%1) {mul(x0, 0.125)} : float32[4]
      %3 = map(%0) {div(x0, 3)} : float32[4]
      return %2, %3)");
}

TEST_F(MapPasses, FuseOnlyWhatHasOneReader) {
  const Value shared = -input(float32, {4});
  expect_rewrite({shared * 2.0 + 1.0, shared}, {fuse_maps}, R"(
      %1 = map(%0) {neg(x0)} : float32[4]
      %2 = map(%1) {mul(x0, 2)} : float32[4]
      %3 = map(%2) {add(x0, 1)} : float32[4]
      return %3, %1)",
                 R"(
      %1 = map(%0) {neg(x0)} : float32[4]
      %2 = map(%1) {add(mul(x0, 2), 1)} : float32[4]
      return %2, %1)");
}

}  // namespace
}  // namespace weft::passes
