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

enum class Nature : uint8_t { varying, constant, repeating };

// Of a constant that takes no memory of its own; nothing for one that does.
std::optional<Nature> nature_of_alias(const ir::Node& node, std::span<const Nature> natures) {
  if (const auto* map = node.as<ir::Map>()) {
    if (map->expression.instructions().back().op == ir::ScalarOp::literal) return Nature::repeating;
    return std::nullopt;
  }
  const auto* view = node.as<ir::View>();
  if (view != nullptr ? view->padding.has_value() : node.as<ir::Reshape>() == nullptr) return std::nullopt;
  const ir::Node& source = node.operands[0].node();
  return result_bytes(node) > result_bytes(source) ? Nature::repeating : natures[source.id];
}

}  // namespace

void check_folding(const ir::Graph& graph, bool (*packs)(const ir::Node&)) {
  uint64_t stored = 0;
  uint64_t computed = 0;
  const ir::Node* largest = nullptr;
  std::vector<Nature> natures(graph.node_count(), Nature::varying);
  const auto write_out = [&](const ir::Node& node) {
    natures[node.id] = Nature::constant;
    computed = std::max(computed, computed + result_bytes(node));  // Which does not wrap around.
    if (largest == nullptr || result_bytes(node) > result_bytes(*largest)) largest = &node;
  };
  const auto varies = [&](ir::Value operand) { return operand && natures[operand.node().id] == Nature::varying; };
  for (const ir::Node* node : graph.schedule()) {
    if (packs != nullptr && packs(*node)) {
      for (const ir::Value operand : std::span(node->operands).first(2)) {
        if (natures[operand.node().id] == Nature::repeating) write_out(operand.node());
      }
    }
    if (node->as<ir::Input>() != nullptr || std::ranges::any_of(node->operands, varies) || !ir::is_static(*node))
      continue;
    if (const auto* literal = node->as<ir::Literal>()) {
      natures[node->id] = Nature::constant;
      stored += literal->data.bytes().size();
    } else if (const std::optional<Nature> nature = nature_of_alias(*node, natures)) {
      natures[node->id] = *nature;
    } else {
      write_out(*node);
    }
  }
  if (largest == nullptr || computed / free_growth < stored) return;
  with_context([&] { return ir::describe_call(largest->name(), largest->label); },
               [&] { check_limit(&Limits::folded_bytes, computed - free_growth * stored); });
}

}  // namespace weft::plan
