// One caller's working memory for the stages of a trace.
#pragma once

#include <memory>
#include <vector>

#include "runtime/invoker.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

class StageRunner {
 public:
  // Where the last stage's results go. A buffer that is not null stands in for that pointer.
  struct Outputs {
    std::span<void* const> data;
    std::span<Buffer* const> buffers;
    Journal* journal = nullptr;
  };

  // What `given` refers to, and `replay`, are read at each call, and must outlive this.
  StageRunner(std::shared_ptr<const Trace> trace, Example given, Replay& replay);

  const std::shared_ptr<const Trace>& trace() const { return trace_; }
  bool depends_on_data() const { return first_sized_ > 0; }

  // Runs until every size is known, and completes the replay. False if the data fail a guard.
  bool discover_sizes();
  // These two need every size to be known.
  void bind_last();
  bool works_in_place(size_t input, size_t output);
  // Runs the remaining stages.
  void finish(Outputs outputs);
  // Runs all stages again, timing each step.
  std::vector<StepProfile> profile(Outputs outputs);

 private:
  struct State {
    std::unique_ptr<Instance> instance;
    std::optional<std::vector<int64_t>> bound_to;  // The tape's parameters.
    std::vector<TensorView> operands;
    std::vector<HostTensor> results;
    std::vector<const void*> inputs;
    std::vector<Buffer*> buffers;
    std::vector<void*> outputs;
    Workspace workspace;
  };

  void bind(size_t number);
  Arguments arguments(size_t number, Outputs outputs);
  void run(size_t number, Outputs outputs);
  bool take_parameters(size_t number);

  std::shared_ptr<const Trace> trace_;
  Example given_;
  Replay& replay_;
  std::vector<State> states_;
  std::vector<int> last_operands_;       // For each input, which operand of the last stage it is, or -1.
  size_t first_sized_ = 0;               // The stage after the last that adds parameters.
  std::vector<int64_t> extremes_;        // The hidden output of the range checks.
  std::vector<Buffer*> output_buffers_;  // The caller's, and null for the hidden output.
};

// `descriptor` keeps its memory.
void describe(const ir::TensorType& type, const ir::Sizes& sizes, OperandDescriptor& descriptor);

}  // namespace weft::runtime
