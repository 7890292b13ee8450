#include "passes/decompose.h"

#include "harness/pass.h"

namespace weft::passes {
namespace {

using Decompose = harness::PassTest;

TEST_F(Decompose, IsolatesPadding) {
  const ir::IndexMap every_other{ir::loop(0) * 2 + ir::fixed_index(-1)};
  expect_rewrite({view(input(int32, {4}), every_other, {4}, Scalar::from_integer(int32, 9))}, {isolate_padding}, R"(
      %1 = view(%0) {(2*d0 + -1) else 9} : int32[4]
      return %1)",
                 R"(
      %1 = view(%0) {(d0 + -1) else 9} : int32[7]
      %2 = view(%1) {(2*d0)} : int32[4]
      return %2)");
}

TEST_F(Decompose, SumsFloat16InFloat32) {
  expect_rewrite({reduce(ir::Combiner::sum, input(float16, {4}), {0})}, {widen_combinations}, R"(
      %1 = reduce(%0) {sum (d0) over [4]} : float16[]
      return %1)",
                 R"(
      %1 = map(%0) {float32(x0)} : float32[4]
      %2 = reduce(%1) {sum (d0) over [4]} : float32[]
      %3 = map(%2) {float16(x0)} : float16[]
      return %3)");
}

TEST_F(Decompose, FindsAnArgmaxWithTwoReductions) {
  expect_rewrite({reduce(ir::Combiner::max, input(int32, {20}), {0}, true)}, {expand_argmax}, R"(
      %1 = reduce(%0) {argmax (d0) over [20]} : int64[]
      return %1)",
                 R"(
      %1 = reduce(%0) {max (d0) over [20]} : int32[]
      %2 = view(%1) {()} : int32[20]
      %3 = map(%0, %2) {equal(x0, x1)} : bool[20]
      %4 = map {d0} : int64[20]
      %5 = map(%4) {int32(x0)} : int32[20]
      %6 = map(%3, %5) {select(x0, x1, 2147483647:int32)} : int32[20]
      %7 = reduce(%6) {min (d0) over [20]} : int32[]
      %8 = map(%7) {int64(x0)} : int64[]
      return %8)");
}

}  // namespace
}  // namespace weft::passes
