// The compiled traces of one model on one backend.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/budget.h"
#include "base/constant.h"
#include "base/error.h"
#include "ir/source.h"
#include "ir/tape.h"
#include "runtime/eager_evaluation.h"
#include "runtime/stage_runner.h"
#include "runtime/updates.h"

namespace weft::runtime {

// What all compilations of a model share.
struct LoadedModel {
  std::unique_ptr<const ir::Source> source;
  std::shared_ptr<Budget> budget = std::make_shared<Budget>(Limits{});
  std::shared_ptr<ConstantCache> constants = std::make_shared<ConstantCache>();  // Its selections share them.
  std::string origin{};                // Its file, as errors name it. Empty if it was built.
  std::atomic<size_t> body_traces{0};  // Compiled so far.

  // Runs `body`; an Error from it begins with the origin. One from a reader's trace has that already.
  template <class Body>
  decltype(auto) with_origin(const Body& body) const {
    return with_context_once([&] { return origin; }, body);
  }
};

// A dynamic size of an input, and what a trace that failed had compared it with.
struct ExpectedSize {
  size_t input = 0;
  size_t axis = 0;
  int64_t size = 0;
};

// What a trace is wanted for.
struct Example {
  Run& run;
  bool has_data = true;
  std::span<const int64_t> lengths{};             // Of the carried inputs that have a length axis.
  std::vector<ExpectedSize>* expected = nullptr;  // Receives those of carried inputs, unless it is null.
};

// Safe to call from any number of threads.
class TraceCache {
 public:
  static constexpr size_t capacity = 8;

  // A model whose sizes are neither dynamic nor decided by data is compiled at once.
  TraceCache(const std::shared_ptr<LoadedModel>& model, std::shared_ptr<Backend> backend)
      : TraceCache(*model->source, model, std::move(backend)) {}
  TraceCache(const ir::Source& source, std::shared_ptr<LoadedModel> model, std::shared_ptr<Backend> backend,
             Carrying carrying = {});

  const Carrying& carrying() const { return carrying_; }
  const ir::Source& source() const { return source_; }
  Backend& backend() const { return *backend_; }
  const LoadedModel& model() const { return *model_; }
  const std::shared_ptr<LoadedModel>& shared_model() const { return model_; }
  const std::shared_ptr<Budget>& budget() const { return model_->budget; }

  // Whether a trace fits the example's sizes, which must fit the source's ports. The run receives its tape as far as
  // those decide it. Takes no lock.
  bool fits(const Trace& trace, Example example) const;
  // One that fits and is not among `refused`, or null.
  std::shared_ptr<const Trace> find(Example example, std::span<const std::shared_ptr<const Trace>> refused);
  // A runner that has started the example's run on such a trace, which is compiled unless another thread has done so
  // meanwhile. Threads that `find` theirs do not wait for that.
  std::unique_ptr<StageRunner> make(Example example, std::span<const std::shared_ptr<const Trace>> refused);
  // The same for a trace that `find` gave.
  std::unique_ptr<StageRunner> start(std::shared_ptr<const Trace> trace, Run& run);

  // For a network that a host op of one of this one's traces runs. It lives as long as that trace.
  TraceCache& of_body(const Trace& trace, const ir::Source& body) const;

  // For streams of the same model. All that carry alike share their traces.
  std::shared_ptr<TraceCache> of_streams(const Carrying& carrying);

  struct Statistics {
    size_t traces = 0;             // Compiled so far, not counting bodies.
    size_t body_traces = 0;        // For the model.
    size_t derived_constants = 0;  // Folded or packed so far, for the model.
  };
  Statistics statistics() const;

  // Of the traces that are kept, and of their bodies.
  std::vector<std::string> nodes_on_cpu() const;

 private:
  bool is_body() const { return &source_ != model_->source.get(); }
  bool is_dynamic(size_t position, size_t axis) const;
  void measure(Example example) const;
  std::unique_ptr<StageRunner> compile(Example example);

  const ir::Source& source_;
  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Backend> backend_;
  Carrying carrying_;
  std::timed_mutex compiling_;
  mutable std::mutex mutex_;                          // For these two.
  std::vector<std::shared_ptr<const Trace>> traces_;  // The most recently used first.
  size_t compiled_ = 0;
  std::mutex streams_mutex_;
  std::vector<std::shared_ptr<TraceCache>> streams_;
};

}  // namespace weft::runtime
