// One run of a graph, as every API makes it. With the shapes of the run before, it allocates nothing and takes no lock.
#pragma once

#include <span>
#include <stop_token>
#include <string_view>
#include <utility>

#include "api/state.h"

namespace weft {

// Give it the inputs, then the outputs, and run what `ready` returns. Names must outlive it.
class Dispatch {
 public:
  Dispatch(const Context::State& context, const Graph& graph);

  void add_input(std::string_view name, const Tensor& tensor);
  void add_output(std::string_view name, const Tensor& tensor);
  // For the caller's own memory, which has passed `check_memory`.
  void add_input(std::string_view name, const OperandDescriptor& descriptor, std::span<std::byte> bytes,
                 Buffer* buffer = nullptr);
  void add_output(std::string_view name, const OperandDescriptor& descriptor, std::span<std::byte> bytes,
                  Buffer* buffer = nullptr);

  // Once it has the inputs, in the order of the graph's outputs.
  const std::vector<OperandDescriptor>& output_descriptors() { return session_->prepare(); }
  // Whether `ready` would find no tensors that overlap.
  bool are_apart();
  // Refuses tensors that overlap, and gives up the session.
  runtime::Executable::Loan ready();
  // Gives up the session, to a caller that has given only inputs and makes the outputs itself.
  runtime::Executable::Loan unchecked() { return std::move(session_); }

  // For the lists of the API that makes the run.
  Workspace& workspace();

 private:
  struct Lists;

  const Tensor::State& argument(const char* noun, std::string_view name, const Tensor& tensor);
  void note(std::string_view name, const void* start, size_t size, bool is_exclusive, bool is_state = false);

  const Context::State& context_;
  runtime::Executable::Loan session_;
  Lists& lists_;
};

// Graph::prepare, which gives up once it has entered so many bodies of loops and branches.
void prepare_within(const Graph& graph, const Graph::Shapes& shapes, std::span<const NamedTensor> examples,
                    uint64_t max_steps);

// Throws an Error of the kind cancelled soon after a stop is requested.
void until_stopped(const std::stop_token& stop, FunctionRef<void()> work);

}  // namespace weft
