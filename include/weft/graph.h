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

// Some of a model's ports.
struct Selection {
  std::vector<std::string> outputs{};          // In any order. None stands for all.
  std::vector<std::string> optional_inputs{};  // Those that are to be given, after the others.

  bool operator==(const Selection&) const = default;
};

// One step of a compiled graph, over all the runs that were profiled.
struct StepTime {
  std::string kernel{};
  std::string node{};    // The last of those that are fused into it.
  std::string within{};  // The loop or the branch whose body it is in, if any.
  double seconds = 0;
  double operations = 0;  // Floating-point, in matmuls and convolutions.
};

// Made by GraphBuilder::build or Context::compile. Copies are handles to the same graph, which any number of threads
// may dispatch at once.
class WEFT_API Graph {
 public:
  // An empty handle, to be set later. Using it throws.
  Graph() = default;
  explicit operator bool() const { return state_ != nullptr; }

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

  // A graph that computes only those outputs, and takes those inputs too. It shares this one's packed weights, and is
  // compiled once, however often it is asked for.
  Graph select(const Selection& selection) const;

  // From `start_profiling` on, each step of each run is timed, in selections too. `stop_profiling` waits for the runs
  // that are under way, and gives the totals.
  void start_profiling() const;
  std::vector<StepTime> stop_profiling() const;

  // Frees the working memory that earlier runs have left. The next run allocates it again. Compiled code and state
  // stay.
  void trim() const;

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
