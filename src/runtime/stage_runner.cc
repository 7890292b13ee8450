#include "runtime/stage_runner.h"

#include <algorithm>
#include <chrono>

#include "base/budget.h"
#include "base/error.h"

namespace weft::runtime {

void describe(const ir::TensorType& type, const ir::Sizes& sizes, OperandDescriptor& descriptor) {
  descriptor.data_type = type.element;
  descriptor.shape.clear();
  for (const ir::Dim size : type.shape) descriptor.shape.push_back(sizes(size));
}

StageRunner::StageRunner(std::shared_ptr<const Trace> trace, Example given, Replay& replay)
    : trace_(std::move(trace)), given_(given), replay_(replay), states_(trace_->stages.size()) {
  for (size_t number = 0; number < states_.size(); ++number) {
    if (trace_->stages[number].adds_parameters()) first_sized_ = number + 1;
  }
  const Stage& last = trace_->stages.back();
  if (!last.checks.empty()) extremes_.resize(last.results.back().shape[0].example());
  last_operands_.resize(given.inputs.size(), -1);
  for (int operand = 0; operand < std::ssize(last.operands); ++operand) {
    const auto [from, position] = last.operands[operand];
    if (from == Stage::Origin::input) last_operands_[position] = operand;
  }
}

void StageRunner::bind_last() {
  if (states_.back().bound_to != replay_.parameters) bind(states_.size() - 1);
}

bool StageRunner::works_in_place(size_t input, size_t output) {
  bind_last();
  return last_operands_[input] >= 0 && states_.back().instance->works_in_place(last_operands_[input], output);
}

bool StageRunner::discover_sizes() {
  for (size_t number = 0; number < first_sized_; ++number) {
    run(number, {});
    if (trace_->stages[number].adds_parameters() && !take_parameters(number)) return false;
  }
  return true;
}

void StageRunner::finish(Outputs outputs) {
  for (size_t number = first_sized_; number < states_.size(); ++number) run(number, outputs);
  try {
    trace_->stages.back().checks.enforce(extremes_, replay_.sizes);
  } catch (const Error&) {
    if (outputs.journal != nullptr) states_.back().instance->undo();
    throw;
  }
}

std::vector<StepProfile> StageRunner::profile(Outputs outputs) {
  std::vector<StepProfile> steps;
  for (size_t number = 0; number < states_.size(); ++number) {
    const Stage& stage = trace_->stages[number];
    if (stage.host_op) {
      const auto start = std::chrono::steady_clock::now();
      run(number, outputs);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      steps.push_back({std::string(stage.host_op->definition().name), stage.label, taken.count()});
    } else {
      const Arguments given = arguments(number, outputs);
      std::ranges::move(states_[number].instance->profile(given), std::back_inserter(steps));
    }
  }
  trace_->stages.back().checks.enforce(extremes_, replay_.sizes);
  return steps;
}

void StageRunner::bind(size_t number) {
  const Stage& stage = trace_->stages[number];
  State& state = states_[number];
  std::vector<int64_t> parameters = std::exchange(state.bound_to, {}).value_or(std::vector<int64_t>());
  if (stage.program) {
    if (!state.instance) state.instance = stage.program->instantiate();
    state.instance->bind(replay_.sizes);
  }
  if (number + 1 < states_.size() && !stage.discovers_sizes()) {
    state.results.resize(stage.results.size());
    OperandDescriptor descriptor;
    for (size_t position = 0; position < state.results.size(); ++position) {
      describe(stage.results[position], replay_.sizes, descriptor);
      state.results[position].resize(descriptor);
    }
  }
  parameters = replay_.parameters;
  state.bound_to = std::move(parameters);
}

// Readies a stage. The last one writes to `outputs`.
Arguments StageRunner::arguments(size_t number, Outputs outputs) {
  State& state = states_[number];
  if (state.bound_to != replay_.parameters) bind(number);
  state.operands.clear();
  state.inputs.clear();
  state.buffers.clear();
  const Stage& stage = trace_->stages[number];
  for (const auto [from, position] : stage.operands) {
    TensorView& operand = state.operands.emplace_back();
    const bool is_input = from == Stage::Origin::input;
    if (is_input) operand = stage.host_op ? given_.on_host(position) : given_.inputs[position];
    state.buffers.push_back(is_input ? given_.buffers[position] : nullptr);
    if (from >= 0) operand = states_[from].results[position].view();
    state.inputs.push_back(operand.data);
  }
  if (number + 1 == states_.size()) {
    if (stage.checks.empty()) return {state.inputs, outputs.data, state.buffers, outputs.buffers, outputs.journal};
    state.outputs.assign(outputs.data.begin(), outputs.data.end());
    state.outputs.push_back(extremes_.data());
    output_buffers_.assign(outputs.buffers.begin(), outputs.buffers.end());
    output_buffers_.resize(state.outputs.size());
    return {state.inputs, state.outputs, state.buffers, output_buffers_, outputs.journal};
  }
  state.outputs.clear();
  for (const HostTensor& result : state.results) state.outputs.push_back(result.data());
  return {state.inputs, state.outputs, state.buffers};
}

void StageRunner::run(size_t number, Outputs outputs) {
  Interruptible::poll();
  const Stage& stage = trace_->stages[number];
  State& state = states_[number];
  const Arguments given = arguments(number, outputs);
  if (!stage.host_op) return state.instance->run(given);
  with_context([&] { return ErrorContext(stage.host_op->definition().name, stage.label); },
               [&] { given_.invoker->invoke(*stage.host_op, state.operands, state.results, &state.workspace); });
}

bool StageRunner::take_parameters(size_t number) {
  const Stage& stage = trace_->stages[number];
  const State& state = states_[number];
  if (stage.observes()) append_elements(state.operands[0], replay_.parameters);
  const auto is_as_traced = [](const HostTensor& result, const ir::TensorType& type) {
    return result.descriptor().data_type == type.element && result.descriptor().shape.size() == type.shape.size();
  };
  if (!std::ranges::equal(state.results, stage.results, is_as_traced)) return false;
  for (const HostTensor& result : state.results) {
    std::ranges::copy(result.descriptor().shape, std::back_inserter(replay_.parameters));
  }
  return trace_->tape.replay(replay_.parameters, replay_.sizes);
}

}  // namespace weft::runtime
