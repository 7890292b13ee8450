#include "passes/sensitivity.h"

#include "harness/pass.h"

namespace weft::passes {
namespace {

using MarkSensitivity = harness::PassTest;

TEST_F(MarkSensitivity, WeakensBehindAContraction) {
  const ir::Value x = input(float32, {2, 2});
  const ir::Value floored = contract(x * 3.0, "mk", x, "kn", "mn");
  const ir::Value given = contract(x * 5.0, "mk", x, "kn", "mn");
  expect_unchanged({map(ir::ScalarOp::floor, floored), given}, mark_sensitivity);
  EXPECT_EQ(floored.node().sensitivity, ir::Sensitivity::direct);
  EXPECT_EQ(floored.operand(0).node().sensitivity, ir::Sensitivity::behind_sums);
  EXPECT_EQ(given.node().sensitivity, ir::Sensitivity::output);
  EXPECT_EQ(given.operand(0).node().sensitivity, ir::Sensitivity::none);
}

}  // namespace
}  // namespace weft::passes
