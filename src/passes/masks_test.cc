#include "passes/masks.h"

#include "harness/pass.h"
#include "ops/attention.h"

namespace weft::passes {
namespace {

using ir::ScalarOp;
using ir::Value;

class InlineMasks : public harness::PassTest {
 protected:
  Value attend_with(Value bias) {
    ops::Scores scores(input(float32, {2, 3, 8}), input(float32, {2, 5, 8}));
    scores.apply(ScalarOp::add, bias);
    return scores.attend(input(float32, {2, 5, 4}));
  }
};

TEST_F(InlineMasks, LeavesOnlyVectorsOutside) {
  const Value is_past = map(ScalarOp::less_equal, {iota(graph, {3, 5}, 1), iota(graph, {3, 5}, 0) + 2.0});
  const Value is_visible = map(ScalarOp::bit_and, {is_past, cast(broadcast(input(int64, {5}), {3, 5}), boolean)});
  expect_rewrite({attend_with(select(is_visible, 0.0, Scalar::lowest(float32)))}, {inline_masks}, R"(
      %3 = map {d1} : int64[3,5]
      %4 = map {d0} : int64[3,5]
      %5 = map(%4) {add(x0, 2:int64)} : int64[3,5]
      %6 = map(%3, %5) {less_equal(x0, x1)} : bool[3,5]
      %8 = view(%7) {(d1)} : int64[3,5]
      %9 = map(%8) {bool(x0)} : bool[3,5]
      %10 = map(%6, %9) {and(x0, x1)} : bool[3,5]
      %11 = map(%10) {select(x0, 0, -inf)} : float32[3,5]
      %12 = view(%11) {(d1, d2)} : float32[2,3,5]
      %13 = attention(%0, %1, %2, _, _, _, %12) {add(x0, x1)} : float32[2,3,4]
      return %13)",
                 R"(
      %3 = map {d0} : int64[5]
      %4 = view(%3) {(d2)} : int64[1,1,5]
      %5 = view(%4) {(0, 0, d2)} : int64[2,3,5]
      %6 = map {d0} : int64[3]
      %7 = view(%6) {(d1)} : int64[1,3,1]
      %8 = map(%7) {add(x0, 2:int64)} : int64[1,3,1]
      %9 = view(%8) {(0, d1, 0)} : int64[2,3,5]
      %11 = view(%10) {(d2)} : int64[1,1,5]
      %12 = map(%11) {bool(x0)} : bool[1,1,5]
      %13 = view(%12) {(0, 0, d2)} : bool[2,3,5]
      %14 = attention(%0, %1, %2, _, _, _, %5, %9, %13) {add(x0, select(and(less_equal(x1, x2), x3), 0, -inf))} : float32[2,3,4]
      return %14)");
}

TEST_F(InlineMasks, LeavesWhatIsSmallOrDear) {
  expect_unchanged({attend_with(input(float32, {5}) * -1e4)}, {inline_masks});
  expect_unchanged({attend_with(map(ScalarOp::exp, input(float32, {3, 5})))}, {inline_masks});
}

TEST_F(InlineMasks, SaysWhyItDeclines) {
  Value bias = input(float32, {3, 5});
  for (int term = 0; term < ops::Attention::max_terms; ++term) bias = bias + input(float32, {3, 5});
  expect_unchanged({attend_with(bias)}, {inline_masks}, "the mask's formula is too long, so the mask is stored");
}

}  // namespace
}  // namespace weft::passes
