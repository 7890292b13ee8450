#include "passes/epilogues.h"

#include "harness/pass.h"

namespace weft::passes {
namespace {

class Epilogues : public harness::PassTest {
 protected:
  ir::Value sums() { return contract(input(float32, {2, 3}), "mk", input(float32, {3, 4}), "kn", "mn"); }
};

TEST_F(Epilogues, FoldScalesLeavesOneScaleAndOneBias) {
  const ir::Value biased = sums() + constant(float32, {1, 4}, {3, 1, 2, -2});
  expect_rewrite({biased * constant(float32, {1, 4})}, {fold_scales}, R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [3]} : float32[2,4]
      %3 = literal {3, 1, 2, -2} : float32[1,4]
      %4 = view(%3) {(0, d1)} : float32[2,4]
      %5 = map(%2, %4) {add(x0, x1)} : float32[2,4]
      %6 = literal {-1, -3, -4, -4} : float32[1,4]
      %7 = view(%6) {(0, d1)} : float32[2,4]
      %8 = map(%5, %7) {mul(x0, x1)} : float32[2,4]
      return %8)",
                 R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [3]} : float32[2,4]
      %3 = literal {-1, -3, -4, -4} : float32[1,4]
      %4 = view(%3) {(0, d1)} : float32[1,4]
      %5 = view(%4) {(0, d1)} : float32[2,4]
      %6 = map(%2, %5) {mul(x0, x1)} : float32[2,4]
      %7 = literal {3, 1, 2, -2} : float32[1,4]
      %8 = view(%7) {(0, d1)} : float32[1,4]
      %9 = map(%8, %4) {mul(x0, x1)} : float32[1,4]
      %10 = view(%9) {(0, d1)} : float32[2,4]
      %11 = map(%6, %10) {add(x0, x1)} : float32[2,4]
      return %11)");
}

TEST_F(Epilogues, FoldScalesLeavesNumbersThatRoundOrWouldOverflow) {
  expect_unchanged({sums() + 12582912.0 + -12582912.0, sums() * 1e25 * 1e25}, {fold_scales});
}

TEST_F(Epilogues, DelayReshapesKeepsABroadcastOne) {
  const ir::Value grouped = reshape(sums(), {1, 8});
  expect_rewrite({grouped + input(float32, {1, 1})}, {delay_reshapes}, R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [3]} : float32[2,4]
      %3 = reshape(%2) : float32[1,8]
      %5 = view(%4) {(d0, 0)} : float32[1,8]
      %6 = map(%3, %5) {add(x0, x1)} : float32[1,8]
      return %6)",
                 R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [3]} : float32[2,4]
      %4 = view(%3) {(0, 0)} : float32[1,1]
      %5 = view(%4) {(0, 0)} : float32[2,4]
      %6 = map(%2, %5) {add(x0, x1)} : float32[2,4]
      %7 = reshape(%6) : float32[1,8]
      return %7)");
}

TEST_F(Epilogues, DelayReshapesDeclinesABroadcastOfPartOfAnAxis) {
  expect_unchanged({reshape(sums(), {2, 2, 2}) + input(float32, {2})}, {delay_reshapes},
                   "an operand is broadcast along part of an axis of the sums");
}

TEST_F(Epilogues, InvertDivisors) {
  expect_rewrite({sums() / 4.0}, {invert_divisors}, "", R"(
      %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [3]} : float32[2,4]
      %3 = map(%2) {mul(x0, 0.25)} : float32[2,4]
      return %3)");
}

}  // namespace
}  // namespace weft::passes
