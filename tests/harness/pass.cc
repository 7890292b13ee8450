#include "harness/pass.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>
#include <sstream>

#include "base/shared_library.h"
#include "eval/evaluate.h"
#include "harness/array.h"
#include "ir/graph.h"
#include "ir/packing.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace weft::harness {
namespace {

// For every test in the program, and for the commands that those start.
[[maybe_unused]] const std::string verify_every_pass = set_default_variable("WEFT_VERIFY_PASSES", "1");

Constant make_constant(const OperandDescriptor& descriptor, const std::vector<double>& elements, int seed) {
  Array array(descriptor);
  std::mt19937 random(seed);
  const double least = Scalar::lowest(array.type()).real() < 0 ? -4 : 0;
  for (int64_t index = 0; index < array.size(); ++index) {
    const double element = elements.empty() ? least + static_cast<double>(random() % 9) : elements.at(index);
    array.set(index, Scalar::from_real(float64, element));
  }
  return Constant::copy_of(descriptor, array.bytes);
}

// Lowers a copy, so that the graph keeps its operators.
std::vector<Constant> evaluate_outputs(const ir::Graph& graph) {
  const ir::Subgraph copy =
      ir::extract(graph.outputs(), [](const ir::Node& node) { return node.as<ir::Input>() != nullptr; });
  ir::lower(*copy.graph, [](const ir::Node&) { return false; });
  std::vector<Constant> inputs;
  inputs.reserve(copy.inputs.size());
  for (const ir::Value input : copy.inputs)
    inputs.push_back(make_constant({input.type(), ir::Sizes()(input.shape())}, {}, input.as<ir::Input>()->position));
  return eval::evaluate(copy.graph->outputs(), inputs);
}

std::string significant_lines(std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string kept = "\n";
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line.find(" = input {") == std::string::npos) kept += line + '\n';
  }
  return kept;
}

}  // namespace

PassTest::Pass::Pass(std::initializer_list<ir::Rule> rules)
    : run([rules = std::vector(rules)](ir::Graph& graph) { ir::rewrite(graph, rules); }) {}

ir::Value PassTest::constant(DataType type, const std::vector<int64_t>& shape, const std::vector<double>& elements) {
  return ir::PackedConstant(make_constant({type, shape}, elements, 1000 + graph.node_count())).add_to(graph);
}

void PassTest::expect_rewrite(std::vector<ir::Value> outputs, const Pass& pass, std::string_view before,
                              std::string_view after) {
  graph.set_outputs(std::move(outputs));
  const std::string original = significant_lines(print(graph));
  EXPECT_TRUE(before.empty() || original == significant_lines(before)) << "before the pass, the IR is" << original;
  run_and_compare_values(pass);
  const std::string rewritten = significant_lines(print(graph));
  EXPECT_TRUE(rewritten == significant_lines(after)) << "after the pass, the IR is" << rewritten;
}

void PassTest::expect_unchanged(std::vector<ir::Value> outputs, const Pass& pass, std::string_view reason) {
  graph.set_outputs(std::move(outputs));
  const std::string original = print(graph);
  report.declined.clear();
  pass.run(graph);
  EXPECT_EQ(print(graph), original);
  EXPECT_EQ(report.declined.empty() ? "" : report.declined[0].reason, reason);
}

void PassTest::run_and_compare_values(const Pass& pass) {
  const std::vector<Constant> expected = evaluate_outputs(graph);
  pass.run(graph);
  ir::verify(graph);
  const std::vector<Constant> actual = evaluate_outputs(graph);
  for (size_t output = 0; output < expected.size(); ++output) {
    for (int64_t index = 0; index < expected[output].descriptor().element_count(); ++index) {
      const Scalar before = expected[output].element(index);
      const Scalar after = actual[output].element(index);
      const bool is_near = tolerance > 0 && std::isfinite(before.real()) &&
                           std::abs(after.real() - before.real()) <= tolerance * std::max(1.0, std::abs(before.real()));
      ASSERT_TRUE(is_near || ulp_distance(before, after) == 0)
          << "element " << index << " of output " << output << " was " << to_string(before) << ", and is now "
          << to_string(after);
    }
  }
}

}  // namespace weft::harness
