// Calls one host op for one session, and keeps its workspace and a session for each body that it runs.
#pragma once

#include <memory>
#include <vector>

#include "ir/host_op.h"
#include "runtime/profiler.h"
#include "runtime/trace.h"

namespace weft::runtime {

class Session;

// What a run shares with its bodies, at any depth.
struct Commons {
  uint64_t steps = 0;            // How many times it has run a body.
  Profiler* profiler = nullptr;  // Unless it is null.
  Memory scratch{};              // One stage runs at a time, so hundreds need no more than the largest.
};

class Invoker final : private ir::Invocation {
 public:
  struct Body {
    const ir::Source* source;
    std::unique_ptr<Session> session;
  };

  // The host op is in `trace`, which is one of `traces`.
  Invoker(TraceCache& traces, const Trace& trace, Commons& commons);
  ~Invoker() override;

  void invoke(const ir::Operation& host_op, std::span<const TensorView> operands, std::vector<HostTensor>& results);

  // In the order in which they first ran.
  const std::vector<Body>& bodies() const { return bodies_; }

 private:
  std::span<const TensorView> operands() const override { return operands_; }
  std::vector<HostTensor>& results() override { return *results_; }
  Workspace& workspace() override { return workspace_; }
  void run_in_place(const ir::Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs,
                    std::span<const ir::SharedPort> shared) override;
  uint64_t& steps() override { return commons_.steps; }

  TraceCache& traces_;
  const Trace& trace_;
  Commons& commons_;
  std::span<const TensorView> operands_;
  std::vector<HostTensor>* results_ = nullptr;
  Workspace workspace_;
  std::vector<Body> bodies_;
};

}  // namespace weft::runtime
