#include "runtime/invoker.h"

#include <algorithm>

#include "runtime/session.h"

namespace weft::runtime {

Invoker::Invoker(TraceCache& traces, const Trace& trace, Commons& commons)
    : traces_(traces), trace_(trace), commons_(commons) {}
Invoker::~Invoker() = default;

void Invoker::invoke(const ir::Operation& host_op, std::span<const TensorView> operands,
                     std::vector<HostTensor>& results) {
  operands_ = operands;
  results_ = &results;
  try {
    host_op.definition().run(host_op.options(), *this);
  } catch (...) {
    // Or a run that reached the limit on memory would leave none for the next.
    workspace_ = {};
    if (host_op.definition().infer == nullptr) results.clear();
    throw;
  }
}

void Invoker::run_in_place(const ir::Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs,
                           std::span<const ir::SharedPort> shared) {
  check_limit(&Limits::loop_steps, ++commons_.steps);
  auto found = std::ranges::find(bodies_, &body, &Body::source);
  if (found == bodies_.end())
    found = bodies_.insert(found, {&body, std::make_unique<Session>(traces_.of_body(trace_, body), &commons_)});
  found->session->call(inputs, outputs, shared);
}

}  // namespace weft::runtime
