// One caller's state for running a model: its arguments, the trace that fits them, and that trace's working memory.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "runtime/entropy.h"
#include "runtime/stage_runner.h"
#include "runtime/state.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

// A run is: begin, set_input for each input, prepare, set_output for each output, run. With the shapes of the run
// before, none of these allocates. They refuse arguments that do not fit the model. A buffer stands in for `data`.
class Session {
 public:
  // `outer` is that of the run whose body this is.
  explicit Session(TraceCache& traces, Commons* outer = nullptr);

  // A model that draws random numbers needs this. Other sessions may share it.
  void set_entropy_source(EntropySource& source) { entropy_source_ = &source; }

  // The steps of a run that `is_profiled` are timed, and add to `take_profile`.
  void begin(bool is_profiled = false);
  void set_input(std::string_view name, const OperandDescriptor& descriptor, const void* data,
                 Buffer* buffer = nullptr);
  // The outputs' descriptors. If sizes depend on data, this runs the model until it knows them; or, for inputs
  // that have none, throws NeedsData.
  const std::vector<OperandDescriptor>& prepare(bool has_data = true);
  // If the output is the next value of an input and lies exactly on it, which is allowed, this gives that input.
  const Port* set_output(std::string_view name, const OperandDescriptor& descriptor, void* data,
                         Buffer* buffer = nullptr);
  void run();
  // Runs every stage again, and gives their times.
  std::vector<StepProfile> profile();
  Profiler take_profile() { return std::exchange(profiler_, {}); }
  // Frees its working memory, but not its state.
  void trim();
  // In place of the outputs and the run: does all of it but the last stage, which alone changes any state.
  // It fails if that enters more than `max_steps` bodies.
  void warm_up(uint64_t max_steps = UINT64_MAX);
  // For tools: of the last run, or null.
  const StageRunner* runner() const { return runner_.get(); }
  // Between runs.
  void use_state(FunctionRef<void(State&)> use);
  // Scratch lists for the caller, kept from run to run so that it need not allocate.
  Workspace& workspace() { return workspace_; }

  // A whole run of a body, by position, as ir::Invocation has it.
  void call(std::span<const TensorView> inputs, std::vector<HostTensor>& outputs,
            std::span<const ir::SharedPort> shared);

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
  void start_runner(Example example);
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
  Profiler profiler_;
  Commons own_commons_;
  Run run_;
  // These two go by the model's positions, and end with the variables.
  std::vector<void*> output_data_;
  std::vector<Buffer*> output_buffers_;
  std::vector<ir::SharedPort> shared_;  // Each input of this run on which an output lies.
  std::vector<StateTensor> copies_;     // Of those inputs, for a backend that cannot update them in place.
  bool prepared_ = false;               // For the run's inputs.
  std::unique_ptr<StageRunner> runner_;
  std::vector<std::unique_ptr<StageRunner>> idle_runners_;  // Of a body, whose steps may take turns among traces.
  std::vector<std::shared_ptr<const Trace>> refused_;       // By the data of this run.
  EntropySource* entropy_source_ = nullptr;
  // It stays until a run has used it, so that sizes which were asked for beforehand hold.
  std::optional<Entropy> entropy_;
  Workspace workspace_;
};

}  // namespace weft::runtime
