// A model compiled for a backend, with a session for each caller that runs it at the same time.
#pragma once

#include <atomic>
#include <memory>

#include "runtime/session.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

class Executable {
  struct GiveBack {
    std::atomic<bool>* is_lent;
    bool is_awaited;
    void operator()(Session* session) const noexcept;
  };

 public:
  using Loan = std::unique_ptr<Session, GiveBack>;

  Executable(const std::shared_ptr<LoadedModel>& model, std::shared_ptr<Backend> backend)
      : traces_(std::make_shared<TraceCache>(model, std::move(backend))),
        has_state_(!model->source->variables().empty()) {}
  // A stream of `graph`, which must be no stream itself. It has state of its own, and may outlive that.
  Executable(const Executable& graph, const Carrying& carrying)
      : traces_(graph.traces_->of_streams(carrying)), has_state_(true) {}
  ~Executable();

  // For a part of `whole`, before its first run: their runs are counted together, so that none repeats another's draws.
  void draw_with(const Executable& whole) {
    if (entropy_ && whole.entropy_) entropy_ = whole.entropy_;
  }

  const TraceCache& traces() const { return *traces_; }

  // A session that has begun a run, for this caller alone until the loan ends. A stream, or a model with variables,
  // has only one, so its callers take turns.
  Loan borrow();
  bool has_state() const { return has_state_; }

  void start_profiling() { is_profiling_ = true; }
  bool is_profiling() const { return is_profiling_; }
  // Waits for each loan to end.
  std::vector<StepProfile> stop_profiling();
  // Of the sessions that are not lent.
  void trim();

 private:
  // The list only grows, so callers walk it without a lock.
  struct Link {
    explicit Link(TraceCache& traces) : session(traces) {}

    Session session;
    std::atomic<bool> is_lent{false};
    std::atomic<Link*> next{nullptr};
  };

  Link& follow(std::atomic<Link*>& pointer);

  std::shared_ptr<TraceCache> traces_;
  bool has_state_;
  std::shared_ptr<EntropySource> entropy_ =
      traces_->source().draws_random_numbers() ? std::make_shared<EntropySource>() : nullptr;
  std::atomic<bool> is_profiling_{false};
  std::atomic<Link*> first_{nullptr};
};

}  // namespace weft::runtime
