#include "runtime/invoker.h"

#include <bit>

#include "runtime/session.h"

namespace weft::runtime {

Invoker::Invoker(TraceCache& traces, Invoker* outer)
    : traces_(traces), root_(outer != nullptr ? outer->root_ : *this) {}
Invoker::~Invoker() = default;

void Invoker::invoke(const ir::Operation& host_op, std::span<const TensorView> operands,
                     std::vector<HostTensor>& results, Workspace* kept) {
  // A failure frees it, or a run that reached the limit on memory would leave none for the next.
  Workspace workspace = kept != nullptr ? std::move(*kept) : Workspace();
  workspace_ = &workspace;
  operands_ = operands;
  results_ = &results;
  host_op.definition().run(host_op.options(), *this);
  if (kept != nullptr) *kept = std::move(workspace);
}

void Invoker::run(const ir::Source& body, std::span<const TensorView> inputs, std::vector<HostTensor>& outputs) {
  check_limit(&Limits::loop_steps, ++steps());
  std::unique_ptr<Session>& session = sessions_[&body];
  if (!session) session = std::make_unique<Session>(traces_.of_body(body), this);
  session->call(inputs, outputs);
}

void append_elements(TensorView tensor, std::vector<int64_t>& parameters) {
  for (int64_t index = 0; index < tensor.descriptor->element_count(); ++index) {
    const Scalar element = tensor.element(index);
    parameters.push_back(is_float(element.type()) ? std::bit_cast<int64_t>(element.real()) : element.integer());
  }
}

}  // namespace weft::runtime
