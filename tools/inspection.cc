#include "tools/inspection.h"

#include "base/error.h"
#include "inspect/plan.h"
#include "tools/progress.h"

namespace weft::tools {

Costs measure_costs(const Context& context, const Model& model, const GivenInputs& given, bool times_nodes) {
  std::optional<Progress> progress("tracing");
  const Arrays arrays = complete_inputs(model, given, Guessing::all_sizes).arrays;
  Costs costs{inspect::outline_of(context, model, arrays)};
  progress.emplace("planning memory");
  costs.planned_bytes = inspect::planned_bytes(context, model, arrays);
  if (!times_nodes) return costs;

  progress.emplace("timing steps");
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> inputs = tensors_of(context, arrays);
  const Steps steps = measure_profile(context, graph, inputs, named(model.outputs(), context.run(graph, inputs))).steps;
  costs.seconds = total_seconds(steps);
  costs.times = time_by_node(costs.outline, steps);
  costs.nodes_on_cpu = graph.nodes_on_cpu();
  return costs;
}

void Inspection::add_costs(bool are_needed, FunctionRef<Costs()> measure) {
  try {
    costs = measure();
  } catch (const Error& error) {
    if (are_needed || error.kind() == ErrorKind::cancelled) throw;
    why_no_costs = error.what();
  }
}

}  // namespace weft::tools
