#include "runtime/stage_builder.h"

#include <algorithm>
#include <unordered_map>

#include "ir/packing.h"
#include "ir/primitives.h"
#include "passes/sensitivity.h"

namespace weft::runtime {

using ir::Node;
using ir::Value;

const ir::Definition Observe::definition{
    "observe", [](const void*, ir::Operands) { return std::vector<ir::TensorType>(); }, nullptr,
    [](const void*) { return std::string(); }, [](const void*, ir::Invocation&) {}};

StageBuilder::NodeState& StageBuilder::state_of(int id) {
  if (id >= std::ssize(states_)) states_.resize(id + 1);
  return states_[id];
}

bool StageBuilder::is_given(const Node& node) {
  return node.as<ir::Input>() != nullptr || state_of(node.id).first_result.stage != Stage::Origin::absent;
}

Stage::Origin StageBuilder::origin_of(Value value) {
  if (!value) return {};
  if (const auto* input = value.as<ir::Input>()) return {Stage::Origin::input, input->position};
  const auto [stage, position] = state_of(value.node().id).first_result;
  return {stage, position + value.result()};
}

// A node holds its operands for as long as it is held and pending.
void StageBuilder::count_holds(Value value, int change) {
  if (value) counted_.push_back(&value.node());
  while (!counted_.empty()) {
    const Node& node = *counted_.back();
    counted_.pop_back();
    if (!is_pending(node)) continue;
    state_of(node.id).holds += change;
    if (state_of(node.id).holds != std::max(change, 0)) continue;
    for (const Value operand : node.operands) {
      if (operand) counted_.push_back(&operand.node());
    }
  }
}

Stage& StageBuilder::add_host_op(int id, const ir::Operation& host_op, std::string_view label, ir::Operands operands) {
  for (const Value operand : operands) hold(operand);
  add_host_ops_behind(operands);
  Stage& stage = add_ready_host_op(id, host_op, label, operands);
  for (const Value operand : operands) release(operand);
  return stage;
}

void StageBuilder::finish(std::unique_ptr<ir::Graph> graph) {
  for (NodeState& state : states_) state.holds = 0;
  for (const Value output : graph->outputs()) hold(output);
  add_host_ops_behind(graph->outputs());
  if (!trace_.stages.empty()) return add_program(graph->outputs(), true);
  const std::vector<Value> inputs = graph->inputs();
  add_program(std::move(graph), inputs);
}

void StageBuilder::add_host_ops_behind(ir::Operands roots) {
  std::vector<const Node*> nodes = ir::schedule(roots, [&](const Node& node) { return !is_pending(node); });
  std::erase_if(nodes, [&](const Node* node) { return !node->is_host_op() || is_given(*node); });
  std::ranges::sort(nodes, {}, &Node::id);  // In the order of the trace.
  for (const Node* node : nodes) {
    add_ready_host_op(node->id, node->operation, node->label, node->operands).results = node->results;
    for (const Value operand : node->operands) release(operand);
  }
}

// Its operands are held, and no pending host op lies behind them.
Stage& StageBuilder::add_ready_host_op(int id, const ir::Operation& host_op, std::string_view label,
                                       ir::Operands operands) {
  const std::vector<const Node*> exports = find_exports(operands);
  std::vector<Value> results;
  for (const Node* node : exports) std::ranges::copy(node->values(), std::back_inserter(results));
  const auto next_stage = [&] { return static_cast<int>(trace_.stages.size()); };
  std::unordered_map<Value, Stage::Origin> constants;
  for (const Value operand : operands) {
    const Stage::Origin origin{next_stage(), static_cast<int>(results.size())};
    if (operand && !operand.depends_on_data() && constants.emplace(operand, origin).second) results.push_back(operand);
  }
  if (!results.empty()) add_program(results, false);
  for (int position = 0; const Node* node : exports) {
    state_of(node->id).first_result = {next_stage() - 1, position};
    position += static_cast<int>(node->results.size());
  }
  for (const Node* node : exports) {
    for (const Value operand : node->operands) release(operand);
  }

  Stage stage{.host_op = host_op, .label = std::string(label)};
  for (const Value operand : operands)
    stage.operands.push_back(constants.contains(operand) ? constants.at(operand) : origin_of(operand));
  state_of(id).first_result = {next_stage(), 0};
  return trace_.stages.emplace_back(std::move(stage));
}

// Of the pending nodes behind `roots`, those that are held by more than each other.
std::vector<const Node*> StageBuilder::find_exports(ir::Operands roots) {
  std::vector<const Node*> nodes = ir::schedule(roots, [&](const Node& node) { return !is_pending(node); });
  std::erase_if(nodes, [&](const Node* node) { return !is_pending(*node); });
  std::unordered_map<const Node*, int> reads;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands) {
      if (operand) ++reads[&operand.node()];
    }
  }
  std::erase_if(nodes, [&](const Node* node) { return state_of(node->id).holds == reads[node]; });
  return nodes;
}

void StageBuilder::add_program(ir::Operands results, bool is_last) {
  ir::Subgraph copy = ir::extract(results, [&](const Node& node) { return is_given(node); });
  if (!is_last) passes::mark_outputs_as_inner(*copy.graph);
  add_program(std::move(copy.graph), copy.inputs);
}

void StageBuilder::add_program(std::unique_ptr<ir::Graph> graph, ir::Operands inputs) {
  Stage stage{.checks = RangeChecks(*graph)};
  for (const Value input : inputs) stage.operands.push_back(origin_of(input));
  for (const Value output : graph->outputs()) stage.results.push_back(output.tensor_type());
  ir::drop_range_checks(*graph);
  ir::pack_edges(*graph);
  stage.program = backend_.compile(std::move(graph), trace_.constants);
  trace_.stages.push_back(std::move(stage));
}

}  // namespace weft::runtime
