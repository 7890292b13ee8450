#include "passes/common_subexpressions.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::passes {

void merge_common_subexpressions(ir::Graph& graph) {
  using ir::Value;
  std::unordered_map<std::string, Value> by_key;
  ir::ValueTable<Value> earlier;  // The first value that equals each, unless that is itself.
  ir::ValueTable<Value> replacements;
  bool has_any = false;
  for (const ir::Node* node : graph.schedule()) {
    if (node->results.size() != 1) continue;
    const Value value(*node);
    ir::Key key;
    key.add(*node, node->operands.empty() ? ir::Sensitivity::none : node->sensitivity);
    for (Value operand : node->operands) {
      if (operand && earlier.at(operand)) operand = earlier.at(operand);
      key.add(operand ? operand.node().id : -1, operand.result());
    }
    const auto [first, is_new] = by_key.try_emplace(std::move(key).bytes(), value);
    if (is_new) continue;
    earlier.set(value, first->second);
    const bool is_cheap = value.as<ir::Map>() || value.as<ir::View>() || value.as<ir::Reshape>();
    const auto is_replaced = [&](Value operand) { return operand && replacements.at(operand); };
    if (value.is_constant() || (is_cheap && std::ranges::none_of(node->operands, is_replaced))) continue;
    replacements.set(value, first->second);
    has_any = true;
  }
  const ir::Rule merge{"merge", [&](Value value, const ir::Uses&) { return replacements.at(value); }};
  if (has_any) ir::rewrite(graph, std::array{merge});
}

}  // namespace weft::passes
