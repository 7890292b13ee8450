// The calls that hand tensors to a graph.
#include <algorithm>
#include <functional>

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

// WebNN lets no tensor be given twice. Wrapped memory may serve several inputs, but an output must overlap nothing.
void check_distinct(std::span<const NamedTensor> inputs, std::span<const NamedTensor> outputs) {
  const auto at = [&](size_t index) -> const NamedTensor& {
    return index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
  };
  for (size_t later = 1; later < inputs.size() + outputs.size(); ++later) {
    const Tensor::State& b = *Access::state(at(later).tensor);
    for (size_t earlier = 0; earlier < later; ++earlier) {
      const Tensor::State& a = *Access::state(at(earlier).tensor);
      const auto starts_in = [](std::span<std::byte> x, std::span<std::byte> y) {
        return !x.empty() && !std::less()(x.data(), y.data()) && std::less()(x.data(), y.data() + y.size());
      };
      const bool overlap = later >= inputs.size() && (starts_in(a.bytes, b.bytes) || starts_in(b.bytes, a.bytes));
      if (&a == &b || overlap) {
        fail(ErrorKind::invalid_argument, "{} and {} are given the same {}", quote(at(earlier).name),
             quote(at(later).name), &a == &b ? "tensor" : "memory");
      }
    }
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
