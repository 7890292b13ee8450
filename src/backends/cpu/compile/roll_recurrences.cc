#include "backends/cpu/compile/roll_recurrences.h"

#include <algorithm>

#include "backends/cpu/steps/recurrence.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ops/fields.h"
#include "ops/recurrent.h"
#include "passes/sensitivity.h"

namespace weft::cpu {
namespace {

using ir::Value;
using ops::Recurrence;

// Of the rows of R for so many gates. The operands that are not constants are its further inputs.
std::shared_ptr<const Program> compile_recall(const ir::Node& node, int64_t first_gate, int64_t gates, Backend& backend,
                                              ConstantCache::Lease& constants) {
  auto graph = std::make_unique<ir::Graph>();
  const Value state = graph->add_input(node.operands[Recurrence::hidden].tensor_type());
  const auto rows_of = [&](Value operand) {
    if (!operand) return operand;
    const Value own =
        operand.is_constant() ? copy_into(*graph, {&operand, 1})[0] : graph->add_input(operand.tensor_type());
    return slice(own, 0, state.size(1) * first_gate, state.size(1) * gates);
  };
  const Value weight = rows_of(node.operands[Recurrence::weight]);
  const Value bias = rows_of(node.operands[Recurrence::bias]);
  const Value product = contract(state, "bk", weight, "nk", "bn");
  graph->set_outputs({bias ? product + bias : product});
  passes::mark_outputs_as_inner(*graph);
  return backend.compile(std::move(graph), constants);
}

std::vector<Value> roll(const ir::Node& node, Backend& backend, ConstantCache::Lease& constants) {
  const Recurrence& op = *node.as<Recurrence>();
  const auto* gru = std::get_if<ops::GruCell>(&op.cell);
  const bool has_two_matmuls = gru != nullptr && !gru->reset_after;
  RolledRecurrence rolled{compile_recall(node, 0, gru == nullptr ? 4 : (has_two_matmuls ? 2 : 3), backend, constants),
                          has_two_matmuls ? compile_recall(node, 2, 1, backend, constants) : nullptr,
                          {},
                          op.is_backward};
  const std::string order = std::visit([](const auto& cell) { return ops::show(cell.layout); }, op.cell);
  for (size_t gate = 0; gate < order.size(); ++gate)
    rolled.gate_order[gate] = static_cast<int>(order.find((gru != nullptr ? "zrn" : "iofg")[gate]));

  const std::vector<Value>& in = node.operands;
  std::vector<Value> operands{in[Recurrence::given], in[Recurrence::lengths], in[Recurrence::hidden],
                              in[Recurrence::cell_state]};
  for (const Value each : {in[Recurrence::weight], in[Recurrence::bias]}) {
    if (!each.is_constant()) operands.push_back(each);
  }
  const Value all = ir::apply(std::move(rolled), std::move(operands));
  const ir::Dim steps = in[Recurrence::given].size(0);
  std::vector<Value> results;
  while (results.size() + 1 < node.results.size()) results.push_back(take(all, 0, steps + std::ssize(results)));
  results.push_back(slice(all, 0, 0, steps));
  return results;
}

bool is_recurrent(const ir::Node& node) { return node.as<ops::Gru>() || node.as<ops::Lstm>() || node.as<Recurrence>(); }

}  // namespace

bool stays_rolled(const ir::Node& node) {
  if (!is_recurrent(node) || node.results[0].element != float32 || same(node.operands[0].size(0), 1)) return false;
  const auto is_usual = [](const auto& op) { return op.activations == std::decay_t<decltype(op)>().activations; };
  if (const auto* gru = node.as<ops::Gru>()) return is_usual(*gru);
  if (const auto* lstm = node.as<ops::Lstm>()) return is_usual(*lstm) && !Value(node).operand(5);
  return std::visit(is_usual, node.as<Recurrence>()->cell) && !node.operands[Recurrence::peephole];
}

void roll_recurrences(ir::Graph& graph, Backend& backend, ConstantCache::Lease& constants) {
  if (!graph.has_node(is_recurrent)) return;
  ir::lower(graph, [](const ir::Node& node) { return !node.as<ops::Gru>() && !node.as<ops::Lstm>(); });
  ir::expand(graph, [&](const ir::Node& node) {
    return stays_rolled(node) ? roll(node, backend, constants) : std::vector<Value>();
  });
}

}  // namespace weft::cpu
