#include "harness/pass.h"
#include "ops/elementwise.h"
#include "passes/raising.h"
#include "passes/sensitivity.h"

namespace weft::passes {
namespace {

using ir::Value;

struct RaiseGelu : harness::PassTest {
  static constexpr auto op = ops::apply_named;
  Value number(double value) { return constant(float32, {}, {value}); }
  Value spelt_out(Value x) {
    const Value gate = op("add", {op("erf", {op("div", {x, number(1.4142135)})}), number(1)});
    return op("mul", {op("mul", {x, gate}), number(0.5)});
  }
};

TEST_F(RaiseGelu, FindsTheFormula) {
  tolerance = 1e-6;
  expect_rewrite({spelt_out(input(float32, {16}))}, {raise_gelu}, R"(
      %1 = literal {1.4142135} : float32[]
      %2 = div(%0, %1) : float32[16]
      %3 = erf(%2) : float32[16]
      %4 = literal {1} : float32[]
      %5 = add(%3, %4) : float32[16]
      %6 = mul(%0, %5) : float32[16]
      %7 = literal {0.5} : float32[]
      %8 = mul(%6, %7) : float32[16]
      return %8)",
                 R"(
      %1 = gelu(%0) : float32[16]
      return %1)");
}

TEST_F(RaiseGelu, DeclinesBeforeAFloor) {
  graph.set_outputs({op("floor", {spelt_out(input(float32, {16}))})});
  mark_sensitivity(graph);
  expect_unchanged(graph.outputs(), {raise_gelu}, must_round_as_written);
}

}  // namespace
}  // namespace weft::passes
