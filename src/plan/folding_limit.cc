#include "plan/folding_limit.h"

#include <algorithm>
#include <optional>

#include "base/budget.h"
#include "base/error.h"
#include "ir/primitives.h"

namespace weft::plan {
namespace {

// Weights may grow so much for free: 4-bit ones are unpacked to bytes, and then widened to float32.
constexpr uint64_t free_growth = 16;

uint64_t result_bytes(const ir::Node& node) {
  return product(node.results[0].shape).example() * element_size(node.results[0].element);
}

// For a constant that takes no memory of its own: whether it stands for more elements than are stored, as a broadcast
// or a fill does. Nothing for any other constant.
std::optional<bool> alias_repeats(const ir::Node& node, const std::vector<bool>& repeats) {
  if (const auto* map = node.as<ir::Map>()) {
    return map->expression.instructions().back().op == ir::ScalarOp::literal ? std::optional(true) : std::nullopt;
  }
  const auto* view = node.as<ir::View>();
  if (view != nullptr ? view->padding.has_value() : node.as<ir::Reshape>() == nullptr) return std::nullopt;
  const ir::Node& source = node.operands[0].node();
  return result_bytes(node) > result_bytes(source) || repeats[source.id];
}

}  // namespace

void check_folding(const ir::Graph& graph, bool (*packs)(const ir::Node&)) {
  uint64_t stored = 0;
  uint64_t computed = 0;
  const ir::Node* largest = nullptr;
  std::vector<bool> repeats(graph.node_count());
  const auto write_out = [&](const ir::Node& node) {
    repeats[node.id] = false;
    computed = std::max(computed, computed + result_bytes(node));  // Which does not wrap around.
    if (largest == nullptr || result_bytes(node) > result_bytes(*largest)) largest = &node;
  };
  for (const ir::Node* node : graph.schedule()) {
    if (packs != nullptr && packs(*node)) {
      for (const ir::Value operand : std::span(node->operands).first(2)) {
        if (repeats[operand.node().id]) write_out(operand.node());
      }
    }
    if (!ir::Value(*node).is_constant()) continue;
    if (const auto* literal = node->as<ir::Literal>()) {
      stored += literal->data.bytes().size();
    } else if (const std::optional<bool> alias = alias_repeats(*node, repeats)) {
      repeats[node->id] = *alias;
    } else {
      write_out(*node);
    }
  }
  if (largest == nullptr || computed / free_growth < stored) return;
  with_context([&] { return ErrorContext(largest->name(), largest->label); },
               [&] { check_limit(&Limits::folded_bytes, computed - free_growth * stored); });
}

}  // namespace weft::plan
