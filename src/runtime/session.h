// One caller's state for running a model: its arguments, the trace that fits them, and that trace's working memory.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

// A run is: begin, set_input for each input, prepare, set_output for each output, run. With the shapes of the run
// before, none of these allocates. They refuse arguments that do not fit the model.
class Session {
 public:
  explicit Session(TraceCache& traces);

  void begin();
  void set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data);
  // The outputs' descriptors.
  const std::vector<OperandDescriptor>& prepare();
  void set_output(std::string_view name, const OperandDescriptor& descriptor, void* data);
  void run() { bound().run({input_data_, output_data_}); }
  std::vector<StepProfile> profile() { return bound().profile({input_data_, output_data_}); }

 private:
  // The inputs or the outputs, and which of them this run has been given.
  class Side {
   public:
    Side(const char* noun, const std::vector<Port>& ports) : noun_(noun), ports_(ports), given_(ports.size()) {}
    void clear();
    size_t claim(std::string_view name);
    void check_complete() const;

   private:
    const char* noun_;
    const std::vector<Port>& ports_;
    std::vector<char> given_;
    size_t count_ = 0;
    size_t next_ = 0;
  };

  Instance& bound();

  TraceCache& traces_;
  Side input_side_;
  Side output_side_;
  std::vector<OperandDescriptor> inputs_;
  std::vector<OperandDescriptor> outputs_;
  std::vector<const void*> input_data_;
  std::vector<void*> output_data_;
  bool prepared_ = false;  // For the shapes in `inputs_`.
  bool bound_ = false;
  std::vector<int64_t> parameters_;
  ir::Sizes sizes_;
  std::shared_ptr<const Trace> trace_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace weft::runtime
