#include "runtime/eager_evaluation.h"

#include "base/error.h"
#include "ir/build.h"

namespace weft::runtime {

ir::Dim dynamic_size(ir::Tape& tape, int64_t example, const Backend& backend) {
  const ir::Dim size = tape.parameter(example);
  return backend.takes_dynamic_shapes() ? size : size.force();
}

std::vector<ir::Dim> EagerEvaluation::observe(ir::Value value) {
  if (bit_width(value.type()) == 4) value = cast(value, int8);
  for (const ir::Dim size : value.shape()) size.force();
  const ir::Node& node = value.graph().add(Observe{}, {value});
  return ask(node.id, node.operation, node.operands);
}

std::vector<ir::TensorType> EagerEvaluation::discover(int id, const ir::Operation& host_op, ir::Operands operands) {
  const std::vector<ir::Dim> sizes = ask(id, host_op, operands);
  std::vector<ir::TensorType>& types = trace_.stages.back().results;
  auto next = sizes.begin();
  for (const HostTensor& result : runner_->last_results()) {
    const auto& [type, shape] = result.descriptor();
    types.push_back({type, {next, next + std::ssize(shape)}});
    next += std::ssize(shape);
  }
  return types;
}

// Gives the parameters that the host op adds to the tape.
std::vector<ir::Dim> EagerEvaluation::ask(int id, const ir::Operation& host_op, ir::Operands operands) {
  if (runner_ == nullptr) throw NeedsData{};
  stages_.add_host_op(id, host_op, graph_.label(), operands);
  std::span<const int64_t> answers;
  try {
    answers = runner_->catch_up();
  } catch (const Error&) {
    throw FailedRun{std::current_exception()};
  }
  ir::Tape::blame(graph_.label());
  std::vector<ir::Dim> parameters;
  for (const int64_t answer : answers) parameters.push_back(dynamic_size(trace_.tape, answer, backend_));
  return parameters;
}

}  // namespace weft::runtime
