// Calls host ops for one session, and keeps a session for each body that they run.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "ir/host_op.h"

namespace weft::runtime {

class Session;
class TraceCache;

class Invoker final : private ir::Invocation {
 public:
  // `outer` is the invoker that runs this session as a body.
  explicit Invoker(TraceCache& traces, Invoker* outer = nullptr);
  ~Invoker() override;

  // `kept` is the host op's workspace, if it will be run again.
  void invoke(const ir::Operation& host_op, std::span<const TensorView> operands, std::vector<HostTensor>& results,
              Workspace* kept = nullptr);

  // How many times the whole run, at any depth, has run a body.
  uint64_t& steps() { return root_.steps_; }

 private:
  std::span<const TensorView> operands() const override { return operands_; }
  std::vector<HostTensor>& results() override { return *results_; }
  Workspace& workspace() override { return *workspace_; }
  void run(const ir::Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs) override;

  TraceCache& traces_;
  Invoker& root_;
  uint64_t steps_ = 0;
  std::span<const TensorView> operands_;
  std::vector<HostTensor>* results_ = nullptr;
  Workspace* workspace_ = nullptr;
  std::unordered_map<const ir::Source*, std::unique_ptr<Session>> sessions_;
};

// Appends a tensor's elements as the tape holds them.
void append_elements(TensorView tensor, std::vector<int64_t>& parameters);

}  // namespace weft::runtime
