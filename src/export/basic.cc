#include "export/basic.h"

namespace weft::exporter {

constinit const ir::Definition Basic::definition{
    "basic", [](const void* basic, ir::Operands) { return std::vector{static_cast<const Basic*>(basic)->result}; },
    nullptr, [](const void* basic) { return std::to_string(static_cast<const Basic*>(basic)->kind.index()); }};

std::optional<ir::ScalarOp> scalar_op_of(const ir::Node& node) {
  const auto* basic = node.as<Basic>();
  const auto* pointwise = basic != nullptr ? std::get_if<Pointwise>(&basic->kind) : nullptr;
  return pointwise != nullptr ? std::optional(pointwise->op) : std::nullopt;
}

bool is_movement(const ir::Node& node) {
  const auto* basic = node.as<Basic>();
  if (basic == nullptr || node.operands.empty() || scalar_op_of(node)) return false;
  const auto* scatter = std::get_if<ScatterRows>(&basic->kind);
  return scatter == nullptr || !scatter->combiner;
}

bool is_selector(const ir::Node& node, size_t operand) {
  const auto* basic = node.as<Basic>();
  const bool picks_rows = basic != nullptr && (std::holds_alternative<GatherRows>(basic->kind) ||
                                               std::holds_alternative<ScatterRows>(basic->kind));
  return picks_rows ? operand == 1 : operand == 0 && scalar_op_of(node) == ir::ScalarOp::select;
}

ir::Value add_basic(ir::Graph& graph, Basic::Kind kind, ir::TensorType result, std::vector<ir::Value> operands) {
  return ir::Value(graph.add(Basic{std::move(kind), std::move(result)}, std::move(operands)));
}

ir::Value add_basic(Basic::Kind kind, ir::Shape shape, std::vector<ir::Value> operands) {
  const ir::Value first = operands[0];
  return add_basic(first.graph(), std::move(kind), {first.type(), std::move(shape)}, std::move(operands));
}

}  // namespace weft::exporter
