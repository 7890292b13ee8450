#include "ops/normalization.h"

#include "harness/pass.h"
#include "passes/raising.h"

namespace weft::passes {
namespace {

using ir::Combiner;
using ir::ScalarOp;
using ir::Value;

class RaiseNormalization : public harness::PassTest {
 protected:
  RaiseNormalization() { tolerance = 1e-6; }

  static Value of_rows(Combiner combiner, Value rows) { return reshape(reduce(combiner, rows, {1}), {3, 1}); }
  static Value normalized(Value e) { return e / of_rows(Combiner::sum, e); }

  Value x = input(float32, {3, 6});
};

TEST_F(RaiseNormalization, FindsSoftmax) {
  expect_rewrite({normalized(map(ScalarOp::exp, x - of_rows(Combiner::max, x)))}, {raise_softmax}, R"(
      %1 = reduce(%0) {max (d0, d1) over [6]} : float32[3]
      %2 = reshape(%1) : float32[3,1]
      %3 = view(%2) {(d0, 0)} : float32[3,6]
      %4 = map(%0, %3) {sub(x0, x1)} : float32[3,6]
      %5 = map(%4) {exp(x0)} : float32[3,6]
      %6 = reduce(%5) {sum (d0, d1) over [6]} : float32[3]
      %7 = reshape(%6) : float32[3,1]
      %8 = view(%7) {(d0, 0)} : float32[3,6]
      %9 = map(%5, %8) {div(x0, x1)} : float32[3,6]
      return %9)",
                 R"(
      %1 = softmax(%0) {axis = 1} : float32[3,6]
      return %1)");
}

TEST_F(RaiseNormalization, DropsAMaximumThatSoftmaxTakesOffAnyway) {
  expect_rewrite({ir::apply(ops::Softmax{1}, {x - of_rows(Combiner::max, x)})}, {raise_softmax}, "", R"(
      %1 = softmax(%0) {axis = 1} : float32[3,6]
      return %1)");
}

TEST_F(RaiseNormalization, LeavesASoftmaxThatCanOverflow) {
  expect_unchanged({normalized(map(ScalarOp::exp, x))}, {raise_softmax},
                   "the maximum is not taken off, so it overflows where softmax does not");
}

TEST_F(RaiseNormalization, FindsRmsNormWithItsScale) {
  const Value root = map(ScalarOp::sqrt, of_rows(Combiner::sum, x * x) / 6.0 + 0.25);
  expect_rewrite({input(float32, {6}) * (x * (1.0 / root))}, {raise_rms_norm}, R"(
      %1 = view(%0) {(d1)} : float32[3,6]
      %3 = map(%2, %2) {mul(x0, x1)} : float32[3,6]
      %4 = reduce(%3) {sum (d0, d1) over [6]} : float32[3]
      %5 = reshape(%4) : float32[3,1]
      %6 = map(%5) {div(x0, 6)} : float32[3,1]
      %7 = map(%6) {add(x0, 0.25)} : float32[3,1]
      %8 = map(%7) {sqrt(x0)} : float32[3,1]
      %9 = map(%8) {div(1, x0)} : float32[3,1]
      %10 = view(%9) {(d0, 0)} : float32[3,6]
      %11 = map(%2, %10) {mul(x0, x1)} : float32[3,6]
      %12 = map(%1, %11) {mul(x0, x1)} : float32[3,6]
      return %12)",
                 R"(
      %2 = rms_norm(%0, %1) {axis = 1, epsilon = 0.25} : float32[3,6]
      return %2)");
}

TEST_F(RaiseNormalization, FindsRmsNormAsAQuotientOrAPower) {
  const Value mean_square = of_rows(Combiner::sum, map(ScalarOp::pow, {x, 2.0})) * (1.0 / 6) + 0.25;
  expect_rewrite({x / map(ScalarOp::sqrt, mean_square), map(ScalarOp::pow, {mean_square, -0.5}) * x}, {raise_rms_norm},
                 "", R"(
      %1 = rms_norm(%0) {axis = 1, epsilon = 0.25} : float32[3,6]
      %2 = rms_norm(%0) {axis = 1, epsilon = 0.25} : float32[3,6]
      return %1, %2)");
}

TEST_F(RaiseNormalization, LeavesAnotherMeanOrOneBeforeADiscontinuity) {
  const auto norm = [&](double count) { return x / map(ScalarOp::sqrt, of_rows(Combiner::sum, x * x) / count + 0.25); };
  expect_unchanged({norm(5)}, {raise_rms_norm});
  const Value floored = norm(6);
  graph.set_sensitivity(floored.node(), ir::Sensitivity::direct);
  expect_unchanged({floored}, {raise_rms_norm}, "a discontinuity follows, which would magnify another rounding");
}

}  // namespace
}  // namespace weft::passes
