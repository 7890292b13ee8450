#include "planned_memory.h"

#include "api/state.h"
#include "backends/cpu/run/runner.h"

namespace weft::cli {

size_t planned_bytes(const Context& context, const Model& model, const Arrays& inputs) {
  const Precision precision = Access::state(context)->options.precision;
  const Context planner = context.backend() == "cpu" ? context : Context({"cpu", context.threads(), precision});
  runtime::TraceCache traces(Access::state(model), Access::state(planner)->backend);
  std::vector<TensorView> views;
  const auto give = [&](const Constant& array) { views.push_back({&array.descriptor(), array.bytes().data()}); };
  for (const Port& port : model.inputs()) give(inputs.at(port.name));
  for (const Constant& variable : traces.source().variables()) give(variable);
  const std::vector<Buffer*> no_buffers(views.size());
  runtime::Invoker invoker(traces);
  runtime::Replay replay;
  const auto trace = traces.find({views, no_buffers, &invoker}, nullptr, {}, replay);

  const ir::Sizes traced;  // Until a replay, it gives the sizes that the trace was made with.
  size_t bytes = 0;
  for (const runtime::Stage& stage : trace->stages) {
    if (stage.program) {
      const std::unique_ptr<Instance> instance = stage.program->instantiate();
      instance->bind(traced);
      bytes += dynamic_cast<cpu::Runner&>(*instance).arena_bytes();
    }
    if (&stage == &trace->stages.back()) break;
    for (const ir::TensorType& type : stage.results)
      bytes += OperandDescriptor{type.element, traced(type.shape)}.byte_length();
  }
  return bytes;
}

}  // namespace weft::cli
