// The calls that hand tensors to a graph.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "api/state.h"
#include "base/error.h"
#include "base/interruption.h"

namespace weft {
namespace {

using Loan = runtime::Executable::Loan;

const Tensor::State& argument(const Context::State& context, const char* noun, const NamedTensor& named) {
  const Tensor::State& state = *Access::state(named.tensor);
  const char* fault = nullptr;
  if (state.is_constant) fault = "is a constant tensor, which only a builder can use";
  if (state.destroyed) fault = "was destroyed";
  if (state.context.get() != &context) fault = "belongs to another context";
  if (fault != nullptr) fail(ErrorKind::invalid_argument, "{} {} {}", noun, quote(named.name), fault);
  return state;
}

Loan give_inputs(const Context::State& context, const Graph& graph, std::span<const NamedTensor> inputs) {
  const Graph::State& state = *Access::state(graph);
  if (state.context.get() != &context) fail(ErrorKind::invalid_argument, "the graph belongs to another context");
  if (context.destroyed) fail(ErrorKind::invalid_state, "the context was destroyed");
  if (!state.executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  Loan session = state.executable->borrow();
  for (const NamedTensor& input : inputs) {
    const Tensor::State& tensor = argument(context, "input", input);
    session->set_input(input.name, tensor.descriptor, tensor.bytes.data(), tensor.buffer.get());
  }
  return session;
}

// The addresses of a tensor's elements, or of its state. An output must have its own, and so must a state.
struct Extent {
  uintptr_t begin;
  uintptr_t end;
  size_t position;  // Among the inputs and then the outputs.
  bool is_exclusive;
};

// The positions of two that overlap and may not, the lower first.
std::optional<std::pair<size_t, size_t>> find_clash(std::vector<Extent>& extents) {
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::pair(extent.begin, extent.position); });
  const Extent* furthest = nullptr;
  for (const Extent& extent : extents) {
    if (furthest != nullptr && extent.begin < furthest->end && (extent.is_exclusive || furthest->is_exclusive)) {
      return std::minmax(furthest->position, extent.position);
    }
    if (furthest == nullptr || extent.end > furthest->end) furthest = &extent;
  }
  return std::nullopt;
}

// WebNN lets no tensor be given twice. Wrapped memory may serve several inputs, but an output must overlap nothing.
void check_distinct(std::span<const NamedTensor> inputs, std::span<const NamedTensor> outputs) {
  const auto at = [&](size_t position) -> const NamedTensor& {
    return position < inputs.size() ? inputs[position] : outputs[position - inputs.size()];
  };
  thread_local std::vector<Extent> kept;  // So that repeating a dispatch allocates nothing.
  std::vector<Extent>& extents = kept;
  extents.clear();
  const auto add = [&](const void* start, size_t size, size_t position, bool is_exclusive) {
    const auto begin = reinterpret_cast<uintptr_t>(start);
    if (size > 0) extents.push_back({begin, begin + size, position, is_exclusive});
  };
  for (size_t position = 0; position < inputs.size() + outputs.size(); ++position) {
    const Tensor::State& state = *Access::state(at(position).tensor);
    add(&state, 1, position, true);
    add(state.bytes.data(), state.bytes.size(), position, position >= inputs.size());
  }
  if (const auto clash = find_clash(extents)) {
    const NamedTensor& first = at(clash->first);
    const NamedTensor& second = at(clash->second);
    fail(ErrorKind::invalid_argument, "{} and {} are given the same {}", quote(first.name), quote(second.name),
         Access::state(first.tensor) == Access::state(second.tensor) ? "tensor" : "memory");
  }
}

template <class Work>
void until_stopped(const std::stop_token& stop, const Work& work) {
  if (!stop.stop_possible()) return work();
  struct Stopped {};
  const auto check = [&] {
    if (stop.stop_requested()) throw Stopped();
  };
  const Interruptible scope(check);
  try {
    check();
    work();
  } catch (const Stopped&) {
    fail(ErrorKind::cancelled, "the run was cancelled");
  }
}

}  // namespace

Loan start_run(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs,
               std::span<const NamedTensor> outputs) {
  Loan session = give_inputs(*Access::state(context), graph, inputs);
  session->prepare();
  for (const NamedTensor& output : outputs) {
    const Tensor::State& tensor = argument(*Access::state(context), "output", output);
    session->set_output(output.name, tensor.descriptor, tensor.bytes.data(), tensor.buffer.get());
  }
  check_distinct(inputs, outputs);
  return session;
}

void run_into(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs, Allocate allocate) {
  const Loan session = give_inputs(*Access::state(context), graph, inputs);
  const std::vector<OperandDescriptor>& descriptors = session->prepare();
  for (size_t position = 0; position < descriptors.size(); ++position) {
    session->set_output(graph.outputs()[position].name, descriptors[position], allocate(descriptors[position]));
  }
  session->run();
}

void Context::dispatch(const Graph& graph, std::span<const NamedTensor> inputs, std::span<const NamedTensor> outputs,
                       const std::stop_token& stop) const {
  until_stopped(stop, [&] { start_run(*this, graph, inputs, outputs)->run(); });
}

std::vector<Tensor> Context::run(const Graph& graph, std::span<const NamedTensor> inputs,
                                 const std::stop_token& stop) const {
  std::vector<Tensor> outputs;
  until_stopped(stop, [&] {
    const Loan session = give_inputs(*state_, graph, inputs);
    for (const OperandDescriptor& descriptor : session->prepare()) {
      const std::string& name = graph.outputs()[outputs.size()].name;
      outputs.push_back(create_tensor(descriptor, {.readable = true, .writable = true}));
      const Tensor::State& tensor = *Access::state(outputs.back());
      session->set_output(name, descriptor, tensor.bytes.data(), tensor.buffer.get());
    }
    session->run();
  });
  return outputs;
}

std::vector<OperandDescriptor> Graph::output_descriptors(std::span<const NamedTensor> inputs) const {
  return give_inputs(*state_->context, *this, inputs)->prepare();
}

}  // namespace weft
