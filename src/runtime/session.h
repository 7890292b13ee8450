// One caller's state for running a model: its arguments, the trace that fits them, and that trace's working memory.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/stage_runner.h"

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
  void set_output(std::string_view name, const OperandDescriptor& descriptor, void* data, Buffer* buffer = nullptr);
  void run();
  std::vector<StepProfile> profile();
  // Scratch lists for the caller, kept from run to run so that it need not allocate.
  Workspace& workspace() { return workspace_; }

  // A whole run of a body, by position.
  void call(std::span<const TensorView> inputs, std::vector<HostTensor>& outputs);

 private:
  // The inputs or the outputs, and which of them this run has been given.
  class Side {
   public:
    Side(const char* noun, const std::vector<Port>& ports);
    void clear();
    size_t claim(std::string_view name);
    void check_complete() const;

   private:
    size_t find(std::string_view name) const;

    const char* noun_;
    const std::vector<Port>& ports_;
    std::vector<size_t> by_name_;  // Their positions, in the order of their names.
    std::vector<char> given_;
    size_t count_ = 0;
    size_t next_ = 0;
  };

  // A run reads the one and writes the other, so a run that fails changes nothing.
  struct Variable {
    HostTensor current;
    HostTensor next;
  };

  void set_input(size_t position, TensorView input);
  void forget_sizes_from_data();
  void settle_sizes(bool has_data = true);
  void finish();

  TraceCache& traces_;
  Side input_side_;
  Side output_side_;
  std::vector<OperandDescriptor> input_descriptors_;
  std::vector<OperandDescriptor> outputs_;
  std::vector<Variable> variables_;
  // In each of these four, the variables follow the caller's tensors.
  std::vector<TensorView> inputs_;
  std::vector<Buffer*> input_buffers_;
  std::vector<void*> output_data_;
  std::vector<Buffer*> output_buffers_;
  bool prepared_ = false;  // For `inputs_`.
  Replay replay_;
  Invoker invoker_;
  std::unique_ptr<StageRunner> runner_;
  Workspace workspace_;
};

}  // namespace weft::runtime
