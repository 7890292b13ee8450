// What lies behind the public handles. The command, the Python module and the tests reach it through Access too.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/constant.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "runtime/executable.h"
#include "weft/context.h"

namespace weft {

struct Context::State {
  ~State() { drop(backend); }

  // Whether this process is a fork that the backend does not survive.
  bool is_left_behind() const { return process && process != os::process_id(); }
  // Frees something of the backend's. After a fork that the backend does not survive, this leaks it instead: its
  // destructor would wait for threads that exist only in the parent.
  template <class Pointer>
  void drop(Pointer& pointer) const {
    if (is_left_behind()) std::construct_at(&pointer);
    pointer.reset();
  }

  ContextOptions options;  // With the backend and the number of threads settled.
  std::string device;
  std::shared_ptr<Backend> backend;
  std::optional<int> process;  // The only one that it serves, if the backend does not survive a fork.
  bool destroyed = false;
};

struct Tensor::State {
  ~State() { context->drop(buffer); }

  std::shared_ptr<Context::State> context;
  OperandDescriptor descriptor;
  TensorUsage usage{};
  // In `memory` or the caller's. Beside a buffer they are on its device, and serve only to find overlaps. Empty for a
  // constant, and on a device whose memory has no addresses.
  std::span<std::byte> bytes{};
  Memory memory{};
  std::unique_ptr<Buffer> buffer{};
  std::optional<Constant> constant{};  // Until it is destroyed.
  bool is_constant = false;
  bool destroyed = false;
};

struct Model::State : runtime::LoadedModel {};

struct Graph::State {
  ~State() { context->drop(executable); }

  std::shared_ptr<Context::State> context;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::unique_ptr<runtime::Executable> executable;  // Until it is destroyed.
  std::mutex mutex{};                               // For the selections.
  std::vector<std::pair<Selection, Graph>> selections{};
};

[[noreturn]] void refuse_empty_handle(std::string_view noun);

struct Access {
  template <class Handle>
  static const auto& state(const Handle& handle) {
    constexpr std::string_view noun = std::is_same_v<Handle, Model>      ? "model"
                                      : std::is_same_v<Handle, Tensor>   ? "tensor"
                                      : std::is_base_of_v<Graph, Handle> ? "graph"
                                                                         : "";
    if (!noun.empty() && !handle.state_) refuse_empty_handle(noun);
    return handle.state_;
  }

  template <class Handle, class... Args>
  static Handle make(Args&&... arguments) {
    using State = Handle::State;
    return Handle(std::shared_ptr<State>(new State{std::forward<Args>(arguments)...}));
  }
};

// Refuses a context that was destroyed, or whose backend was left behind by a fork.
void check_live(const Context::State& context);
// Refuses a graph that was destroyed, or whose context was.
runtime::Executable& executable_of(const Graph& graph);
// Refuses memory whose length or alignment does not fit the descriptor.
void check_memory(const OperandDescriptor& descriptor, std::span<const std::byte> bytes);

// With the budget that is in force, if one is.
Model make_model(std::unique_ptr<const ir::Source> source, std::string_view origin = {});

// Checks the graph and the tensors as dispatch does, and gives them to a session, which is then ready to run.
runtime::Executable::Loan start_run(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs,
                                    std::span<const NamedTensor> outputs);

// Runs the graph into the memory that `allocate` gives for each output in turn. Unlike asking for the outputs' shapes
// and then dispatching, this does no work twice when they depend on data.
using Allocate = FunctionRef<std::byte*(const OperandDescriptor&)>;
void run_into(const Context& context, const Graph& graph, std::span<const NamedTensor> inputs, Allocate allocate);

}  // namespace weft
