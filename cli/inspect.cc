// weft inspect
#include <algorithm>
#include <iostream>

#include "base/budget.h"
#include "base/error.h"
#include "commands.h"
#include "inspection.h"
#include "planned_memory.h"
#include "progress.h"
#include "random_inputs.h"
#include "text.h"

namespace weft::cli {
namespace {

Costs measure_costs(const InspectOptions& options, const Context& context) {
  std::optional<Progress> progress("tracing");
  const Model model = Model::load(options.model, limits_in_force());
  const Arrays arrays = complete_inputs(model, options, Guessing::all_sizes).arrays;
  Costs costs{outline_of(context, model, arrays)};
  progress.emplace("planning memory");
  costs.planned_bytes = planned_bytes(context, model, arrays);
  if (!options.profile) return costs;

  progress.emplace("timing steps");
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> inputs = tensors_of(context, arrays);
  const Steps steps = measure_profile(context, graph, inputs, named(model.outputs(), context.run(graph, inputs))).steps;
  costs.seconds = total_seconds(steps);
  costs.times = time_by_node(costs.outline, steps);
  progress.reset();
  warn_of_nodes_on_cpu(graph);
  if (std::ranges::all_of(costs.times, [](const NodeTime& time) { return time.kernels.empty(); }))
    note(format("no step of {} belongs to one node, so only the whole has a time", context.backend()));
  return costs;
}

}  // namespace

void inspect(const InspectOptions& options) {
  const Context context = make_context(options.context);
  protect_sources(options, options.page, "the page", ".html");
  Inspection inspection{options.model, with_progress("reading", [&] { return take_census(options.model); })};
  try {
    inspection.costs = measure_costs(options, context);
  } catch (const Error& error) {
    // The census is worth having by itself, unless more was asked for.
    const bool has_inputs = !options.shapes.empty() || !options.arrays.empty() || !options.archive.empty();
    if (has_inputs || options.profile || !options.page.empty()) throw;
    inspection.why_no_costs = error.what();
  }
  if (!options.page.empty()) write_text(options.page, to_page(inspection));
  if (options.json) {
    std::cout << to_json(inspection, 2);
  } else if (options.page.empty()) {
    std::cout << to_text(inspection);
  }
}

}  // namespace weft::cli
