#include "formats/tosa/lowering/control.h"

#include <optional>

#include "ir/host_op.h"

namespace weft::tosa {

void Branch::run(ir::Invocation& invocation) const {
  const bool holds = invocation.operands()[0].element(0).integer() != 0;
  invocation.run(holds ? *then_region : *else_region, invocation.operands().subspan(1), invocation.results());
}

void Loop::run(ir::Invocation& invocation) const {
  std::vector<HostTensor>& state = invocation.results();
  struct Lists {
    std::vector<TensorView> arguments;
    std::vector<HostTensor> verdict;
    std::vector<HostTensor> next;
  };
  Lists& lists = invocation.workspace().as<Lists>();
  auto& [arguments, verdict, next] = lists;
  arguments.assign(invocation.operands().begin(), invocation.operands().end());
  for (size_t position = 0; position < state.size(); ++position) state[position].assign(arguments[position]);
  const auto run_on_state = [&](const ir::Source& region, std::vector<HostTensor>& outputs) {
    std::ranges::transform(state, lists.arguments.begin(), &HostTensor::view);
    invocation.run(region, lists.arguments, outputs);
  };
  while (true) {
    run_on_state(*condition, verdict);
    // The condition may write variables too. They end both lists.
    std::swap_ranges(verdict.rbegin(), verdict.rend() - 1, state.rbegin());
    if (verdict[0].view().element(0).integer() == 0) return;
    run_on_state(*body, next);
    std::ranges::swap_ranges(next, state);
  }
}

void Callback::run(ir::Invocation& invocation) const {
  auto& kept = invocation.workspace().as<std::optional<CustomCall>>();
  CustomCall& call = kept ? *kept : kept.emplace(CustomCall{attributes});
  call.inputs.clear();
  call.outputs.clear();
  for (const TensorView input : invocation.operands())
    call.inputs.push_back({*input.descriptor, input.elements<std::byte>()});
  for (const HostTensor& output : invocation.results())
    call.outputs.push_back({output.descriptor(), output.elements<std::byte>()});
  function(call);
}

constinit const ir::Definition Branch::definition = ir::define_host_op<Branch>("COND_IF");
constinit const ir::Definition Loop::definition = ir::define_host_op<Loop>("WHILE_LOOP");
constinit const ir::Definition Callback::definition = ir::define_host_op<Callback>("CUSTOM");

}  // namespace weft::tosa
