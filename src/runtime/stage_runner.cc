#include "runtime/stage_runner.h"

#include <algorithm>
#include <bit>

#include "base/budget.h"
#include "base/error.h"
#include "base/log.h"

namespace weft::runtime {

void describe(const ir::TensorType& type, const ir::Sizes& sizes, OperandDescriptor& descriptor) {
  descriptor.data_type = type.element;
  descriptor.shape.clear();
  for (const ir::Dim size : type.shape) descriptor.shape.push_back(sizes(size));
}

StageRunner::StageRunner(TraceCache& traces, std::shared_ptr<const Trace> trace, Run& run)
    : traces_(traces), trace_(std::move(trace)), run_(run) {}

void StageRunner::start() {
  next_ = 0;
  note_parameters(0, 0);
}

// Those from `first` on are new in this run, and `stage` is the first that could read them.
void StageRunner::note_parameters(size_t first, size_t stage) {
  const std::span<const int64_t> added = std::span(run_.parameters).subspan(first);
  const std::span<const int64_t> before = std::span(bound_to_).subspan(first);
  if (before.size() >= added.size() && std::ranges::equal(added, before.first(added.size()))) return;
  for (; bound_end_ > stage; --bound_end_) states_[bound_end_ - 1].is_bound = false;
  bound_to_.resize(first);
  bound_to_.insert(bound_to_.end(), added.begin(), added.end());
}

std::span<const int64_t> StageRunner::catch_up() {
  states_.resize(trace_->stages.size());
  const size_t first = run_.parameters.size();
  for (; next_ < states_.size(); ++next_) run(next_, {});
  take_parameters(next_ - 1);
  return std::span(run_.parameters).subspan(first);
}

void StageRunner::complete() {
  states_.resize(trace_->stages.size());
  for (size_t number = 0; number < states_.size(); ++number) {
    if (trace_->stages[number].adds_parameters()) first_sized_ = number + 1;
  }
  const Stage& last = trace_->stages.back();
  last_operands_.resize(run_.inputs.size(), -1);
  for (int operand = 0; operand < std::ssize(last.operands); ++operand) {
    const auto [from, position] = last.operands[operand];
    if (from == Stage::Origin::input) last_operands_[position] = operand;
  }
  is_complete_ = true;
}

bool StageRunner::discover_sizes() {
  const auto is_as_traced = [](const HostTensor& result, const ir::TensorType& type) {
    return result.descriptor().data_type == type.element && result.descriptor().shape.size() == type.shape.size();
  };
  for (; next_ < first_sized_; ++next_) {
    run(next_, {});
    const Stage& stage = trace_->stages[next_];
    if (!stage.adds_parameters()) continue;
    if (!std::ranges::equal(states_[next_].results, stage.results, is_as_traced)) {
      if (is_logging()) run_.refusal = format("at {}, a result has another rank or type", quote(stage.label));
      return false;
    }
    take_parameters(next_);
    if (trace_->tape.resume(run_.parameters, run_.sizes)) continue;
    if (is_logging()) run_.refusal = trace_->tape.describe_failure(run_.sizes);
    return false;
  }
  return true;
}

void StageRunner::take_parameters(size_t number) {
  const State& state = states_[number];
  std::vector<int64_t>& parameters = run_.parameters;
  const size_t first = parameters.size();
  if (trace_->stages[number].observes()) {
    const TensorView tensor = state.operands[0];
    for (int64_t index = 0, count = tensor.descriptor->element_count(); index < count; ++index) {
      const Scalar element = tensor.element(index);
      parameters.push_back(is_float(element.type()) ? std::bit_cast<int64_t>(element.real()) : element.integer());
    }
  }
  for (const HostTensor& result : state.results)
    parameters.insert(parameters.end(), result.descriptor().shape.begin(), result.descriptor().shape.end());
  note_parameters(first, number + 1);
}

void StageRunner::bind_last() {
  if (!states_.back().is_bound) bind(states_.size() - 1);
}

bool StageRunner::works_in_place(size_t input, size_t output) {
  bind_last();
  return last_operands_[input] >= 0 && states_.back().instance->works_in_place(last_operands_[input], output);
}

void StageRunner::run_all_but_last() {
  for (size_t number = std::exchange(next_, first_sized_); number + 1 < states_.size(); ++number) run(number, {});
}

void StageRunner::finish(Outputs outputs) {
  run_all_but_last();
  run(states_.size() - 1, outputs);
}

void StageRunner::bind(size_t number) {
  const Stage& stage = trace_->stages[number];
  State& state = states_[number];
  if (stage.program) {
    if (!state.instance) {
      state.instance = stage.program->instantiate();
      state.instance->share_scratch(run_.commons.scratch);
    }
    state.instance->bind(run_.sizes);
  } else if (!state.invoker) {
    state.invoker = std::make_unique<Invoker>(traces_, *trace_, run_.commons);
  }
  if (!stage.discovers_sizes()) {
    // The last stage keeps only the result of its checks.
    const size_t count = is_last(number) ? (stage.checks.empty() ? 0 : 1) : stage.results.size();
    state.results.resize(count);
    for (size_t position = 0; const ir::TensorType& type : std::span(stage.results).last(count)) {
      describe(type, run_.sizes, descriptor_);
      state.results[position++].resize(descriptor_);
    }
  }
  state.is_bound = true;
  bound_end_ = std::max(bound_end_, number + 1);
}

// Readies a stage. The last one writes to `outputs`.
Arguments StageRunner::arguments(size_t number, Outputs outputs) {
  State& state = states_[number];
  if (!state.is_bound) bind(number);
  const Stage& stage = trace_->stages[number];
  const size_t count = stage.operands.size();
  state.operands.resize(count);
  state.inputs.resize(count);
  state.buffers.resize(count);
  for (size_t index = 0; index < count; ++index) {
    const auto [from, position] = stage.operands[index];
    TensorView& operand = state.operands[index];
    if (from >= 0) operand = states_[from].results[position].view();
    if (from == Stage::Origin::input) {
      operand = run_.inputs[position];
      Buffer* const buffer = state.buffers[index] = run_.buffers[position];
      if (buffer != nullptr && stage.host_op) operand.data = buffer->on_host().data();
    }
    state.inputs[index] = operand.data;
  }
  if (is_last(number) && stage.checks.empty())
    return {state.inputs, outputs.data, state.buffers, outputs.buffers, outputs.journal};
  state.outputs.assign(outputs.data.begin(), outputs.data.end());
  for (const HostTensor& result : state.results) state.outputs.push_back(result.data());
  if (!is_last(number)) return {state.inputs, state.outputs, state.buffers};
  output_buffers_.assign(outputs.buffers.begin(), outputs.buffers.end());
  output_buffers_.resize(state.outputs.size());
  return {state.inputs, state.outputs, state.buffers, output_buffers_, outputs.journal};
}

void StageRunner::run(size_t number, Outputs outputs) {
  Interruptible::poll();
  const Stage& stage = trace_->stages[number];
  State& state = states_[number];
  const Arguments given = arguments(number, outputs);
  Profiler* const profiler = run_.commons.profiler;
  if (stage.host_op) {
    const auto invoke = [&] {
      with_context([&] { return ErrorContext(stage.host_op->definition().name, stage.label); },
                   [&] { state.invoker->invoke(*stage.host_op, state.operands, state.results); });
    };
    return profiler != nullptr ? profiler->run_host_op(stage, invoke) : invoke();
  }
  profiler != nullptr ? profiler->run_program(stage, *state.instance, given) : state.instance->run(given);
  if (stage.checks.empty()) return;
  try {
    stage.checks.enforce(reinterpret_cast<const int64_t*>(state.results.back().data()), run_.sizes);
  } catch (const Error&) {
    if (outputs.journal != nullptr) state.instance->undo();
    throw;
  }
}

}  // namespace weft::runtime
