#include "plan/folding_limit.h"

#include <algorithm>

#include "base/budget.h"
#include "base/error.h"
#include "ir/primitives.h"

namespace weft::plan {
namespace {

// Weights may grow so much for free: 4-bit ones are unpacked to bytes, and then widened to float32.
constexpr uint64_t free_growth = 16;

// Whether it only names the elements of another value, or repeats one number.
bool takes_no_memory(const ir::Node& node) {
  if (const auto* view = node.as<ir::View>()) return !view->padding;
  if (const auto* map = node.as<ir::Map>()) return map->expression.instructions().back().op == ir::ScalarOp::literal;
  return node.as<ir::Reshape>() != nullptr;
}

uint64_t result_bytes(const ir::Node& node) {
  return product(node.results[0].shape).example() * element_size(node.results[0].element);
}

}  // namespace

void check_folding(const ir::Graph& graph) {
  std::vector<bool> is_constant(graph.node_count());
  const auto is_known = [&](ir::Value operand) { return !operand || is_constant[operand.node().id]; };
  uint64_t stored = 0;
  uint64_t computed = 0;
  const ir::Node* largest = nullptr;
  for (const ir::Node* node : graph.schedule()) {
    if (node->as<ir::Input>() != nullptr || !std::ranges::all_of(node->operands, is_known) || !ir::is_plain(*node))
      continue;
    is_constant[node->id] = true;
    if (const auto* literal = node->as<ir::Literal>()) {
      stored += literal->data.bytes().size();
    } else if (!takes_no_memory(*node)) {
      computed = std::max(computed, computed + result_bytes(*node));  // Which does not wrap around.
      if (largest == nullptr || result_bytes(*node) > result_bytes(*largest)) largest = node;
    }
  }
  if (largest == nullptr || computed / free_growth < stored) return;
  with_context([&] { return ir::describe_call(largest->name(), largest->label); },
               [&] { check_limit(&Limits::folded_bytes, computed - free_growth * stored); });
}

}  // namespace weft::plan
