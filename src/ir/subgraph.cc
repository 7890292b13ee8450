#include "ir/subgraph.h"

#include <unordered_map>

namespace weft::ir {

Subgraph extract(Operands roots, const std::function<bool(const Node&)>& is_leaf) {
  Subgraph part{std::make_unique<Graph>(), {}};
  std::unordered_map<Value, Value> copies{{Value(), Value()}};
  const auto copies_of = [&](Operands values) {
    std::vector<Value> results;
    for (const Value value : values) {
      const auto [entry, is_input] = copies.try_emplace(value);
      if (is_input) {
        entry->second = part.graph->add_input(value.tensor_type());
        part.inputs.push_back(value);
      }
      results.push_back(entry->second);
    }
    return results;
  };
  for (const Node* node : schedule(roots, is_leaf)) {
    if (is_leaf && is_leaf(*node)) continue;
    part.graph->set_label(node->label);
    const Node& copy = part.graph->add(node->operation, copies_of(node->operands));
    part.graph->set_sensitivity(copy, node->sensitivity);
    for (const Value value : node->values()) copies[value] = Value(copy, value.result());
  }
  part.graph->set_label("");
  part.graph->set_outputs(copies_of(roots));
  return part;
}

}  // namespace weft::ir
