// The compiled traces of one model on one backend.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/backend.h"
#include "base/budget.h"
#include "base/constant.h"
#include "base/error.h"
#include "ir/source.h"
#include "ir/tape.h"
#include "runtime/eager_evaluation.h"
#include "runtime/stages.h"
#include "runtime/updates.h"

namespace weft::runtime {

// What all compilations of a model share.
struct LoadedModel {
  std::unique_ptr<const ir::Source> source;
  std::shared_ptr<Budget> budget = std::make_shared<Budget>(Limits{});
  ConstantCache constants{};
  std::string origin{};  // Its file, as errors name it. Empty if it was built.

  // Runs `body`; an Error from it begins with the origin. One from a reader's trace has that already.
  template <class Body>
  decltype(auto) with_origin(const Body& body) const {
    return with_context_once([&] { return origin; }, body);
  }
};

// Valid for all inputs of these ranks whose dynamic sizes, and whose data where it was asked for, pass the tape's
// guards.
struct Trace {
  explicit Trace(ConstantCache& cache) : constants(cache) {}

  std::vector<size_t> input_ranks;
  ir::Tape tape;
  ConstantCache::Lease constants;
  std::vector<Stage> stages;
  std::vector<Update> updates;  // For each of the source's outputs.
};

// A tape's parameters in one run, and what follows from them.
struct Replay {
  std::vector<int64_t> parameters;
  ir::Sizes sizes;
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
  const std::shared_ptr<Budget>& budget() const { return model_->budget; }

  // A trace that is not among `refused` and fits the example's sizes, which must fit the source's ports; compiled now
  // if need be. `replay` receives its tape as far as those sizes decide it. The caller's `latest`, which may be null,
  // is tried first, and takes no lock.
  std::shared_ptr<const Trace> find(Example example, const std::shared_ptr<const Trace>& latest,
                                    std::span<const std::shared_ptr<const Trace>> refused, Replay& replay);

  // For a network that one of this one's host ops runs.
  TraceCache& of_body(const ir::Source& body);

  // For streams of the same model. All that carry alike share their traces.
  std::shared_ptr<TraceCache> of_streams(const Carrying& carrying);

  struct Statistics {
    size_t traces = 0;             // Compiled so far, not counting bodies.
    size_t derived_constants = 0;  // Folded or packed so far, for the model.
  };
  Statistics statistics() const;

  // Of the traces that are kept, and of their bodies.
  std::vector<std::string> nodes_on_cpu() const;

 private:
  bool is_dynamic(size_t position, size_t axis) const;
  std::shared_ptr<const Trace> compile(Example example, std::span<const int64_t> parameters) const;

  const ir::Source& source_;
  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Backend> backend_;
  Carrying carrying_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Trace>> traces_;  // The most recently used first.
  size_t compiled_ = 0;
  mutable std::mutex bodies_mutex_;  // Eager evaluation runs bodies while `mutex_` is held.
  std::unordered_map<const ir::Source*, std::unique_ptr<TraceCache>> bodies_;
  std::mutex streams_mutex_;
  std::vector<std::shared_ptr<TraceCache>> streams_;
};

}  // namespace weft::runtime
