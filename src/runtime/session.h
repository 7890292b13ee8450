// One caller's state for running a model: its arguments, the trace that fits them, and that trace's working memory.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "runtime/stage_runner.h"
#include "runtime/state.h"

namespace weft::runtime {

// A run is: begin, set_input for each input, prepare, set_output for each output, run. With the shapes of the run
// before, none of these allocates. They refuse arguments that do not fit the model. A buffer stands in for `data`.
class Session {
 public:
  // `outer` is the invoker that runs this as a body.
  explicit Session(TraceCache& traces, Invoker* outer = nullptr);

  void begin();
  void set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data,
                 Buffer* buffer = nullptr);
  // The outputs' descriptors. If sizes depend on data, this runs the model until it knows them; or, for inputs
  // that have none, throws NeedsData.
  const std::vector<OperandDescriptor>& prepare(bool has_data = true);
  // If the output is the next value of an input and lies exactly on it, which is allowed, this gives that input.
  const Port* set_output(std::string_view name, const OperandDescriptor& descriptor, void* data,
                         Buffer* buffer = nullptr);
  void run();
  std::vector<StepProfile> profile();
  // Between runs.
  void use_state(FunctionRef<void(State&)> use);
  // Scratch lists for the caller, kept from run to run so that it need not allocate.
  Workspace& workspace() { return workspace_; }

  // A whole run of a body, by position.
  void call(std::span<const TensorView> inputs, std::vector<HostTensor>& outputs);

 private:
  // The inputs or the outputs that the caller gives, and which of them this run has been given.
  class Side {
   public:
    // `positions` are those of `ports` that the caller gives. An index counts through them.
    Side(const char* noun, const std::vector<Port>& ports, std::vector<size_t> positions);
    size_t size() const { return positions_.size(); }
    size_t position(size_t index) const { return positions_[index]; }
    const Port& port(size_t index) const { return ports_[positions_[index]]; }
    void clear();
    size_t claim(std::string_view name);
    void check_complete() const;

   private:
    size_t find(std::string_view name) const;

    const char* noun_;
    const std::vector<Port>& ports_;
    std::vector<size_t> positions_;
    std::vector<size_t> by_name_;  // The indices, in the order of their names.
    std::vector<char> given_;
    size_t count_ = 0;
    size_t next_ = 0;
  };

  void set_input(size_t index, TensorView input);
  void forget_sizes_from_data();
  void settle_sizes(bool has_data = true);
  bool starts_empty(bool has_data);
  void start_state(bool are_ambiguous_axes_batches, bool has_data);
  void find_trace(bool has_data);
  StageRunner::Outputs direct_outputs();
  void finish();

  TraceCache& traces_;
  Side input_side_;
  Side output_side_;
  std::vector<OperandDescriptor> input_descriptors_;
  std::vector<OperandDescriptor> outputs_;
  OperandDescriptor carried_output_;  // Scratch.
  State state_;
  std::vector<ExpectedSize> expected_;
  // These four go by the model's positions, and end with the variables.
  std::vector<TensorView> inputs_;
  std::vector<Buffer*> input_buffers_;
  std::vector<void*> output_data_;
  std::vector<Buffer*> output_buffers_;
  std::vector<std::pair<size_t, size_t>> shared_;  // Each input of this run on which an output lies, and that output.
  std::vector<StateTensor> copies_;                // Of those inputs, for a backend that cannot update them in place.
  bool prepared_ = false;                          // For `inputs_`.
  Replay replay_;
  Invoker invoker_;
  std::unique_ptr<StageRunner> runner_;
  Workspace workspace_;
};

}  // namespace weft::runtime
