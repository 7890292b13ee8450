// A model compiled for a backend, with a session for each caller that runs it at the same time.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/session.h"
#include "runtime/trace_cache.h"

namespace weft::runtime {

class Executable {
  struct GiveBack {
    Executable* owner;
    void operator()(Session* session) const noexcept;
  };

 public:
  using Loan = std::unique_ptr<Session, GiveBack>;

  Executable(const std::shared_ptr<LoadedModel>& model, std::shared_ptr<Backend> backend)
      : traces_(model, std::move(backend)), has_state_(!model->source->variables().empty()) {}

  const TraceCache& traces() const { return traces_; }

  // A session that has begun a run, for this caller alone until the loan ends. A model with variables has only one,
  // so its callers take turns.
  Loan borrow();

 private:
  TraceCache traces_;
  bool has_state_;
  std::mutex turn_;
  std::atomic<Session*> spare_{nullptr};  // Serves a lone caller without the lock.
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> sessions_;
  std::vector<Session*> idle_;
};

}  // namespace weft::runtime
