// A compiled network, ready to dispatch.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/descriptor.h"
#include "weft/export.h"
#include "weft/tensor.h"

namespace weft {

// Made by GraphBuilder::build or Context::compile. Copies are handles to the same graph, which any number of threads
// may dispatch at once.
class WEFT_API Graph {
 public:
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  using Shapes = std::map<std::string, std::vector<int64_t>>;
  // Compiles now, and not in the first dispatch. Other sizes still work, and no state changes. Each input has a shape,
  // an example, or only fixed sizes. Where data decide a size or a branch, that part of the graph is run, with ones for
  // the inputs that have no example.
  void prepare(const Shapes& shapes = {}, std::span<const NamedTensor> examples = {}) const;

  // What a dispatch on `inputs` would write, in the order of outputs(). If that depends on their data, this runs
  // part of the graph, which Context::run would not do twice.
  std::vector<OperandDescriptor> output_descriptors(std::span<const NamedTensor> inputs) const;

  // What a vendor's runtime gave to the CPU, and not to the context's device, in all that is compiled so far.
  std::vector<std::string> nodes_on_cpu() const;

  // Releases the compiled code and its memory now, rather than with the last handle.
  void destroy();

  struct State;  // Opaque.

 private:
  friend struct Access;
  explicit Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace weft
