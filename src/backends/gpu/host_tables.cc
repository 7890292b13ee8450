#include "backends/gpu/host_tables.h"

#include <algorithm>

#include "eval/evaluate.h"
#include "ir/rewrite.h"

namespace weft::gpu {

HostTables::HostTables(ir::Graph& graph) {
  std::vector<ir::Value> tables;
  for (const ir::Node* node : graph.schedule()) {
    const ir::Value value(*node);
    const auto is_wide = [](ir::Value operand) { return operand && operand.type() == float64; };
    if (!value.depends_on_data() && !is_wide(value) && std::ranges::any_of(node->operands, is_wide))
      tables.push_back(value);
  }
  if (tables.empty()) return;
  graph_ = ir::extract(tables).graph;
  ir::lower(*graph_, [](const ir::Node&) { return false; });

  ir::ValueTable<ir::Value> inputs;
  for (const ir::Value table : tables) inputs.set(table, graph.add_input(table.tensor_type()));
  const ir::Rule read_tables{"read_tables", [&](ir::Value value, const ir::Uses&) { return inputs.at(value); }};
  ir::rewrite(graph, {&read_tables, 1});
}

std::vector<Constant> HostTables::compute(const ir::Sizes& sizes) const {
  return graph_ ? eval::evaluate(graph_->outputs(), {}, sizes) : std::vector<Constant>();
}

}  // namespace weft::gpu
