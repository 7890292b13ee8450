#include "api/dispatch.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/budget.h"
#include "base/error.h"

namespace weft {

// A range of addresses: a tensor's elements, or its Tensor::State, by which a tensor that is given twice is found.
// Only inputs' elements may overlap.
struct TensorExtent {
  uintptr_t begin;
  uintptr_t end;
  size_t position;  // In the order in which they were given.
  std::string_view name;
  bool is_exclusive;
  bool is_state;
};

namespace {

using Loan = runtime::Executable::Loan;

Loan borrow(const Context::State& context, const Graph::State& graph) {
  if (graph.context.get() != &context) fail(ErrorKind::invalid_argument, "the graph belongs to another context");
  check_live(context);
  if (!graph.executable) fail(ErrorKind::invalid_state, "the graph was destroyed");
  return graph.executable->borrow();
}

Dispatch with_inputs(const Context::State& context, const Graph& graph, std::span<const NamedTensor> inputs) {
  Dispatch dispatch(context, graph);
  for (const auto& [name, tensor] : inputs) dispatch.add_input(name, tensor);
  return dispatch;
}

using Clash = std::pair<const TensorExtent*, const TensorExtent*>;

// WebNN lets no tensor be given twice. Wrapped memory may serve several inputs, but an output must overlap nothing.
std::optional<Clash> find_clash(std::vector<TensorExtent>& extents) {
  std::ranges::sort(extents, {}, [](const TensorExtent& extent) { return std::pair(extent.begin, extent.position); });
  std::optional<Clash> clash;
  const TensorExtent* furthest = nullptr;
  for (const TensorExtent& extent : extents) {
    if (furthest != nullptr && extent.begin < furthest->end && (extent.is_exclusive || furthest->is_exclusive)) {
      // A tensor that is given twice clashes both ways. Its State gives the clearer message.
      if (!clash || (extent.is_state && !clash->first->is_state)) clash = {furthest, &extent};
    }
    if (furthest == nullptr || extent.end > furthest->end) furthest = &extent;
  }
  return clash;
}

void check_apart(std::vector<TensorExtent>& extents) {
  const std::optional<Clash> clash = find_clash(extents);
  if (!clash) return;
  auto [first, second] = *clash;
  if (first->position > second->position) std::swap(first, second);
  fail(ErrorKind::invalid_argument, "{} and {} are given the same {}", quote(first->name), quote(second->name),
       first->is_state ? "tensor" : "memory");
}

}  // namespace

struct Dispatch::Lists {
  std::vector<TensorExtent> extents;
  Workspace callers;
};

Dispatch::Dispatch(const Context::State& context, const Graph& graph)
    : context_(context), session_(borrow(context_, *Access::state(graph))), lists_(session_->workspace().as<Lists>()) {
  lists_.extents.clear();
}

Workspace& Dispatch::workspace() { return lists_.callers; }

void Dispatch::note(std::string_view name, const void* start, size_t size, bool is_exclusive, bool is_state) {
  const auto begin = reinterpret_cast<uintptr_t>(start);
  if (size > 0) lists_.extents.push_back({begin, begin + size, lists_.extents.size(), name, is_exclusive, is_state});
}

const Tensor::State& Dispatch::argument(const char* noun, std::string_view name, const Tensor& tensor) {
  const Tensor::State& state = *Access::state(tensor);
  const char* fault = nullptr;
  if (state.is_constant) fault = "is a constant tensor, which only a builder can use";
  if (state.destroyed) fault = "was destroyed";
  if (state.context.get() != &context_) fault = "belongs to another context";
  if (fault != nullptr) fail(ErrorKind::invalid_argument, "{} {} {}", noun, quote(name), fault);
  note(name, &state, 1, true, true);
  return state;
}

void Dispatch::add_input(std::string_view name, const Tensor& tensor) {
  const Tensor::State& state = argument("input", name, tensor);
  add_input(name, state.descriptor, state.bytes, state.buffer.get());
}

void Dispatch::add_output(std::string_view name, const Tensor& tensor) {
  const Tensor::State& state = argument("output", name, tensor);
  add_output(name, state.descriptor, state.bytes, state.buffer.get());
}

void Dispatch::add_input(std::string_view name, const OperandDescriptor& descriptor, std::span<std::byte> bytes,
                         Buffer* buffer) {
  session_->set_input(name, descriptor, bytes.data(), buffer);
  note(name, bytes.data(), bytes.size(), false);
}

void Dispatch::add_output(std::string_view name, const OperandDescriptor& descriptor, std::span<std::byte> bytes,
                          Buffer* buffer) {
  session_->prepare();
  if (const Port* past = session_->set_output(name, descriptor, bytes.data(), buffer)) {
    // That input's memory is now an output's, so nothing else may overlap it.
    const auto found = std::ranges::find_if(lists_.extents, [&](const TensorExtent& extent) {
      return extent.begin == reinterpret_cast<uintptr_t>(bytes.data()) && !extent.is_exclusive &&
             extent.name == past->name;
    });
    if (found != lists_.extents.end()) return void(found->is_exclusive = true);
  }
  note(name, bytes.data(), bytes.size(), true);
}

bool Dispatch::are_apart() { return !find_clash(lists_.extents); }

Loan Dispatch::ready() {
  session_->prepare();
  check_apart(lists_.extents);
  return std::move(session_);
}

void until_stopped(const std::stop_token& stop, FunctionRef<void()> work) {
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

Loan start_run(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs,
               std::span<const NamedTensor> outputs) {
  Dispatch dispatch = with_inputs(*Access::state(context), graph, inputs);
  for (const auto& [name, tensor] : outputs) dispatch.add_output(name, tensor);
  return dispatch.ready();
}

void run_into(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs, Allocate allocate) {
  const Loan session = with_inputs(*Access::state(context), graph, inputs).unchecked();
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
    const Loan session = with_inputs(*state_, graph, inputs).unchecked();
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
  return with_inputs(*Access::state(*this)->context, *this, inputs).unchecked()->prepare();
}

}  // namespace weft
