// The oracle of a trace that is made for a run. Each question ends a stage, which is compiled and run at once. Those
// are the trace's own stages, and the run goes on from where the last answer left it.
#pragma once

#include <exception>
#include <vector>

#include "ir/host_op.h"
#include "runtime/stage_builder.h"
#include "runtime/stage_runner.h"

namespace weft::runtime {

// The tape's next parameter, or for a backend that takes no dynamic sizes its value, under a guard.
ir::Dim dynamic_size(ir::Tape& tape, int64_t example, const Backend& backend);

// Thrown past the reader, at a question that an example without data cannot answer.
struct NeedsData {};
// Thrown past the reader, which would add the name of the node that asked, so that the first run fails as others do.
struct FailedRun {
  std::exception_ptr error;
};

class EagerEvaluation final : public ir::Oracle {
 public:
  // `runner` is null if there are no data.
  EagerEvaluation(const ir::Graph& graph, Trace& trace, StageBuilder& stages, StageRunner* runner, Backend& backend)
      : graph_(graph), trace_(trace), stages_(stages), runner_(runner), backend_(backend) {}

  std::vector<ir::Dim> observe(ir::Value value) override;
  std::vector<ir::TensorType> discover(int id, const ir::Operation& host_op, ir::Operands operands) override;
  bool is_for_run() const override { return true; }
  bool runs_whole(const ir::Node& node) const override { return backend_.runs_whole(node); }
  void hold(ir::Value value) override { stages_.hold(value); }
  void release(ir::Value value) override { stages_.release(value); }

 private:
  std::vector<ir::Dim> ask(int id, const ir::Operation& host_op, ir::Operands operands);

  const ir::Graph& graph_;
  Trace& trace_;
  StageBuilder& stages_;
  StageRunner* runner_;
  Backend& backend_;
};

}  // namespace weft::runtime
