#include "ir/verifier.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/process.h"
#include "ir/primitives.h"
#include "ir/tape.h"

namespace weft::ir {
namespace {

void verify_bounds(const IndexMap& map, const Shape& loops, Value operand) {
  if (std::ranges::count(loops, 0, &Dim::example) > 0 || std::ranges::any_of(loops, Tape::is_provisional)) return;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (Tape::is_provisional(map[axis].offset) || Tape::is_provisional(operand.size(axis))) continue;
    Dim lowest = map[axis].offset.example();
    Dim highest = lowest;
    for (const auto [index, coefficient] : map[axis].terms) {
      Dim& end = coefficient < 0 ? lowest : highest;
      end = end + Dim(coefficient) * (loops[index].example() - 1);
    }
    ensure(lowest.example() >= 0 && highest.example() < operand.size(axis).example(), "indices stay inside their axes");
  }
}

void verify(const Node& node) {
  if (node.operation.definition().infer == nullptr) return;
  const std::vector<TensorType> inferred = node.operation.definition().infer(node.operation.options(), node.operands);
  const auto agree = [](const TensorType& a, const TensorType& b) {
    return a.element == b.element && std::ranges::equal(a.shape, b.shape, {}, &Dim::example, &Dim::example);
  };
  ensure(std::ranges::equal(inferred, node.results, agree), "a node's types follow from its operands");

  if (const auto* view = node.as<View>(); view != nullptr && !view->padding) {
    verify_bounds(view->map, view->shape, node.operands[0]);
  } else if (const auto* reduce = node.as<Reduce>()) {
    verify_bounds(reduce->map, reduce->loops.sizes, node.operands[0]);
  } else if (const auto* contract = node.as<Contract>()) {
    verify_bounds(contract->lhs, contract->loops.sizes, node.operands[0]);
    verify_bounds(contract->rhs, contract->loops.sizes, node.operands[1]);
  }
}

}  // namespace

void verify(const Graph& graph) {
  for (const Node* node : graph.schedule()) {
    with_context([&] { return format("{} {}", node->name(), quote(node->label)); }, [&] { verify(*node); });
  }
}

bool verifies_every_pass() {
  static const bool is_on = os::variable("WEFT_VERIFY_PASSES") == "1";
  return is_on;
}

}  // namespace weft::ir
