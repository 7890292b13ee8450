// For the test of a pass: build a graph, run the pass, and compare the printed IR before and after.
//
//   using FuseMaps = harness::PassTest;
//   TEST_F(FuseMaps, JoinsAChain) {
//     const ir::Value x = input(float32, {2});
//     expect_rewrite({-(x * x)}, {fuse_maps}, R"(
//         %1 = map(%0, %0) {mul(x0, x1)} : float32[2]
//         %2 = map(%1) {neg(x0)} : float32[2]
//         return %2)", R"(
//         %1 = map(%0) {neg(mul(x0, x0))} : float32[2]
//         return %1)");
//   }
//
// Indentation and the lines of inputs are left out. Both graphs are also evaluated, and must give the same values.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/build.h"
#include "ir/rewrite.h"

namespace weft::harness {

class PassTest : public testing::Test {
 protected:
  struct Pass {
    Pass(std::initializer_list<ir::Rule> rules);
    Pass(void (*pass)(ir::Graph&)) : run(pass) {}
    explicit Pass(std::function<void(ir::Graph&)> pass) : run(std::move(pass)) {}

    std::function<void(ir::Graph&)> run;
  };

  PassTest() { graph.set_report(&report); }

  // Its elements will be seeded integers from -4 to 4, or from 0 to 8 if the type has no sign.
  ir::Value input(DataType type, ir::Shape shape) { return graph.add_input({type, std::move(shape)}); }
  // With these elements, or else with such seeded ones.
  ir::Value constant(DataType type, const std::vector<int64_t>& shape, const std::vector<double>& elements = {});

  // An empty `before` is not compared.
  void expect_rewrite(std::vector<ir::Value> outputs, const Pass& pass, std::string_view before,
                      std::string_view after);
  // `reason` is what the pass must have told ir::decline, if anything.
  void expect_unchanged(std::vector<ir::Value> outputs, const Pass& pass, std::string_view reason = {});

  ir::Graph graph;
  ir::Report report;
  double tolerance = 0;  // For a pass that rounds differently: |after - before| <= tolerance * max(1, |before|).

 private:
  void run_and_compare_values(const Pass& pass);
};

}  // namespace weft::harness
