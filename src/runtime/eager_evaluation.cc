#include "runtime/eager_evaluation.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/graph.h"
#include "passes/sensitivity.h"
#include "runtime/stages.h"

namespace weft::runtime {
namespace {

std::vector<HostTensor> room_for(const ir::Node& node) {
  std::vector<HostTensor> tensors;
  for (const ir::TensorType& type : node.results) {
    OperandDescriptor descriptor{type.element};
    for (const ir::Dim size : type.shape) descriptor.shape.push_back(size.example());
    tensors.emplace_back().resize(descriptor);
  }
  return tensors;
}

}  // namespace

ir::Dim dynamic_size(ir::Tape& tape, int64_t example, const Backend& backend) {
  const ir::Dim size = tape.parameter(example);
  return backend.takes_dynamic_shapes() ? size : size.force();
}

std::vector<ir::Dim> EagerEvaluation::observe(ir::Value value) {
  if (bit_width(value.type()) == 4) value = cast(value, int8);
  const TensorView tensor = compute({&value, 1})[0];
  for (const ir::Dim size : value.shape()) size.force();
  questions_.push_back(value.graph().add(Observe{}, {value}).id);
  const size_t first = parameters_.size();
  append_elements(tensor, parameters_);
  return take_parameters(first);
}

std::vector<ir::TensorType> EagerEvaluation::discover(int id, const ir::Operation& host_op, ir::Operands operands) {
  const std::vector<TensorView> arguments = compute(operands);
  std::vector<HostTensor> results;
  example_.invoker->invoke(host_op, arguments, results);
  std::vector<ir::TensorType> types;
  for (const HostTensor& result : results) {
    const auto& [type, shape] = result.descriptor();
    parameters_.insert(parameters_.end(), shape.begin(), shape.end());
    types.push_back({type, take_parameters(parameters_.size() - shape.size())});
  }
  results_[id] = std::move(results);
  questions_.push_back(id);
  return types;
}

std::vector<ir::Dim> EagerEvaluation::take_parameters(size_t first) {
  std::vector<ir::Dim> taken;
  for (const int64_t value : std::span(parameters_).subspan(first))
    taken.push_back(dynamic_size(tape_, value, backend_));
  return taken;
}

bool EagerEvaluation::is_known(const ir::Node& node) const {
  return node.as<ir::Input>() != nullptr || results_.contains(node.id);
}

TensorView EagerEvaluation::known(ir::Value value) const {
  if (!value) return {};
  if (const auto* input = value.as<ir::Input>()) return example_.on_host(input->position);
  return results_.at(value.node().id)[value.result()].view();
}

std::vector<TensorView> EagerEvaluation::compute(ir::Operands values) {
  if (example_.invoker == nullptr) throw NeedsData{};
  // Each host op's own host ops come before it, so this recurses only once.
  for (const ir::Node* node : ir::schedule(values, [&](const ir::Node& leaf) { return is_known(leaf); })) {
    if (!node->is_host_op() || is_known(*node)) continue;
    std::vector<HostTensor> results = room_for(*node);
    example_.invoker->invoke(node->operation, compute(node->operands), results);
    results_[node->id] = std::move(results);
  }
  run_program(values);
  std::vector<TensorView> views;
  for (const ir::Value value : values) views.push_back(known(value));
  return views;
}

void EagerEvaluation::run_program(ir::Operands roots) {
  std::unordered_map<int, std::vector<HostTensor>> results;
  std::vector<ir::Value> unknown;
  std::vector<void*> outputs;
  for (const ir::Value root : roots) {
    if (!root || is_known(root.node()) || results.contains(root.node().id)) continue;
    for (const HostTensor& tensor : results[root.node().id] = room_for(root.node())) outputs.push_back(tensor.data());
    std::ranges::copy(root.node().values(), std::back_inserter(unknown));
  }
  if (unknown.empty()) return;

  ir::Subgraph part = ir::extract(unknown, [&](const ir::Node& node) { return is_known(node); });
  passes::mark_outputs_as_inner(*part.graph);
  std::vector<const void*> inputs;
  inputs.reserve(part.inputs.size());
  for (const ir::Value input : part.inputs) inputs.push_back(known(input).data);
  const std::unique_ptr<Program> program = compile_program(std::move(part.graph), backend_, constants_);
  ir::Sizes sizes;
  ensure(tape_.replay(parameters_, sizes), "a trace is valid at the sizes that it is made with");
  const std::unique_ptr<Instance> instance = program->instantiate();
  instance->bind(sizes);
  instance->run({inputs, outputs});
  results_.merge(results);
}

}  // namespace weft::runtime
