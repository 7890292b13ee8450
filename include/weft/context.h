// Where graphs are compiled and run, and tensors live.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "weft/context_options.h"
#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/graph.h"
#include "weft/model.h"
#include "weft/support_limits.h"
#include "weft/tensor.h"
#include "weft/thread_pool.h"

namespace weft {

// Copies are handles to the same context. Every call has taken effect when it returns.
class WEFT_API Context {
 public:
  Context() : Context(ContextOptions{}) {}
  explicit Context(const ContextOptions& options);
  // On "cpu" it uses the pool, unless that is empty, in place of threads of its own. `threads` must be 0, or the
  // pool's.
  Context(const ContextOptions& options, const ThreadPool& pool);

  const std::string& backend() const;
  const std::string& device() const;  // Its name.
  int threads() const;
  SupportLimits op_support_limits() const;

  // Filled with zeros. On a GPU it stays in the device's memory.
  Tensor create_tensor(const OperandDescriptor& descriptor, TensorUsage usage = {}) const;
  // An immutable copy of `bytes`, which several graphs can share as a constant.
  Tensor create_constant_tensor(const OperandDescriptor& descriptor, std::span<const std::byte> bytes) const;
  // A readable, writable tensor in the caller's memory, which must outlive it and be aligned for its elements.
  Tensor wrap_tensor(const OperandDescriptor& descriptor, std::span<std::byte> bytes) const;
  // The same in the memory of the context's CUDA device. Whatever writes it must have finished, or be in the legacy
  // default stream.
  Tensor wrap_device_tensor(const OperandDescriptor& descriptor, void* device_pointer) const;

  void write_tensor(const Tensor& tensor, std::span<const std::byte> bytes) const;
  void read_tensor(const Tensor& tensor, std::span<std::byte> bytes) const;

  // A model with dynamic dimensions is compiled further when its sizes are first seen.
  Graph compile(const Model& model) const;

  // Runs the graph. Repeating a dispatch with the same shapes allocates nothing. Soon after a stop is requested it
  // throws an Error of the kind cancelled, and leaves the outputs unspecified and the graph as it was.
  void dispatch(const Graph& graph, std::span<const NamedTensor> inputs, std::span<const NamedTensor> outputs,
                const std::stop_token& stop = {}) const;
  void dispatch(const Graph& graph, std::initializer_list<NamedTensor> inputs,
                std::initializer_list<NamedTensor> outputs, const std::stop_token& stop = {}) const {
    dispatch(graph, std::span(inputs), std::span(outputs), stop);
  }

  // Runs the graph into new readable, writable tensors, in the order of graph.outputs().
  std::vector<Tensor> run(const Graph& graph, std::span<const NamedTensor> inputs,
                          const std::stop_token& stop = {}) const;
  std::vector<Tensor> run(const Graph& graph, std::initializer_list<NamedTensor> inputs,
                          const std::stop_token& stop = {}) const {
    return run(graph, std::span(inputs), stop);
  }

  // Destroys the context's graphs and tensors too.
  void destroy();

  struct State;  // Opaque.

 private:
  friend struct Access;

  std::shared_ptr<State> state_;
};

}  // namespace weft
