// One caller's working memory for the stages of a trace.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/invoker.h"
#include "runtime/trace.h"

namespace weft::runtime {

// A session's run, as far as its inputs decide it. The runner reads it at each call, so it must outlive that.
struct Run {
  std::vector<TensorView> inputs;  // The model's, then its variables, and then any entropy.
  std::vector<Buffer*> buffers;    // For each of those, null or where its data is instead.
  Commons& commons;
  std::vector<int64_t> parameters{};  // Of the tape, so far.
  ir::Sizes sizes{};                  // What follows from them.
  std::string refusal{};              // For the log: why the last trace that was tried does not fit.
};

class StageRunner {
 public:
  // Where the last stage's results go. A buffer that is not null stands in for that pointer.
  struct Outputs {
    std::span<void* const> data;
    std::span<Buffer* const> buffers;
    Journal* journal = nullptr;
  };

  // `trace` is one of `traces`, or is being made for them.
  StageRunner(TraceCache& traces, std::shared_ptr<const Trace> trace, Run& run);

  const std::shared_ptr<const Trace>& trace() const { return trace_; }
  bool depends_on_data() const { return first_sized_ > 0; }

  // Begins a run, whose parameters are the inputs' sizes.
  void start();

  // While the trace is being made: runs the stages that have been added, and gives the last one's parameters.
  std::span<const int64_t> catch_up();
  const std::vector<HostTensor>& last_results() const { return states_.back().results; }
  // Once it is whole.
  void complete();

  // Runs until every size is known, and completes the replay. False if the data fail a guard.
  bool discover_sizes();
  // The rest need every size to be known.
  void bind_last();
  bool works_in_place(size_t input, size_t output);
  void run_all_but_last();
  // Runs the remaining stages. The run may then be repeated.
  void finish(Outputs outputs);
  // Makes `finish` run all stages.
  void rewind() { next_ = 0; }

  // For tools. Null unless the stage has been bound, and is a program or a host op.
  const Instance* instance(size_t stage) const { return states_[stage].instance.get(); }
  const Invoker* invoker(size_t stage) const { return states_[stage].invoker.get(); }
  const ir::Sizes& sizes() const { return run_.sizes; }

 private:
  struct State {
    std::unique_ptr<Instance> instance;
    std::unique_ptr<Invoker> invoker;
    bool is_bound = false;
    std::vector<TensorView> operands;
    std::vector<HostTensor> results;
    std::vector<const void*> inputs;
    std::vector<Buffer*> buffers;
    std::vector<void*> outputs;
  };

  bool is_last(size_t number) const { return is_complete_ && number + 1 == states_.size(); }
  void note_parameters(size_t first, size_t stage);
  void bind(size_t number);
  Arguments arguments(size_t number, Outputs outputs);
  void run(size_t number, Outputs outputs);
  void take_parameters(size_t number);

  TraceCache& traces_;
  std::shared_ptr<const Trace> trace_;
  Run& run_;
  std::vector<State> states_;
  bool is_complete_ = false;
  size_t next_ = 0;                      // The first stage that this run has not come to.
  std::vector<int64_t> bound_to_;        // The parameters at which stages are bound.
  size_t bound_end_ = 0;                 // No stage from here on is.
  std::vector<int> last_operands_;       // For each input, which operand of the last stage it is, or -1.
  size_t first_sized_ = 0;               // The stage after the last that adds parameters.
  std::vector<Buffer*> output_buffers_;  // The caller's, and null for the hidden output.
  OperandDescriptor descriptor_;         // Scratch.
};

// `descriptor` keeps its memory.
void describe(const ir::TensorType& type, const ir::Sizes& sizes, OperandDescriptor& descriptor);

}  // namespace weft::runtime
