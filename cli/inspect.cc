// weft inspect
#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "base/paths.h"
#include "commands.h"
#include "inspect/plan.h"
#include "inspection.h"
#include "progress.h"
#include "random_inputs.h"
#include "text.h"

namespace weft::cli {
namespace {

Costs measure_costs(const InspectOptions& options, const Context& context) {
  std::optional<Progress> progress("tracing");
  const Model model = options.model.load();
  const Arrays arrays = complete_inputs(model, options, Guessing::all_sizes).arrays;
  Costs costs{inspect::outline_of(context, model, arrays)};
  progress.emplace("planning memory");
  costs.planned_bytes = inspect::planned_bytes(context, model, arrays);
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

std::string plan_text(const inspect::StagePlan& stage) {
  const std::string arena = with_prefix(static_cast<double>(stage.arena_bytes), "B");
  std::string text = stage.steps.empty() ? "no steps to list\n" : format("{}arena: {}\n", stage.steps, arena);
  for (const auto& [fusion, node, reason] : stage.report.declined)
    text += format("declined: {} at {}: {}\n", fusion, node, reason);
  return text;
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const char each : lines) text.append(text.empty() || text.back() == '\n' ? "  " : "").push_back(each);
  return text;
}

std::string stages_text(const std::vector<inspect::StagePlan>& stages, const InspectOptions& options,
                        const Context& context) {
  std::string text;
  for (size_t number = 0; number < stages.size(); ++number) {
    const inspect::StagePlan& stage = stages[number];
    const bool is_on_host = !stage.host_op.empty();
    if (stages.size() > 1)
      text += format("stage {}: {}\n", number, is_on_host ? "host op " + stage.host_op : context.backend());
    for (const std::vector<inspect::StagePlan>& body : stage.bodies)
      text += "body:\n" + indented(stages_text(body, options, context));
    if (is_on_host) continue;
    if (options.ir) text += stage.report.ir;
    if (options.plan) text += plan_text(stage);
  }
  return text;
}

void print_stages(const InspectOptions& options, const Context& context) {
  std::optional<Progress> progress("compiling");
  const Model model = options.model.load();
  const Inputs inputs = complete_inputs(model, options, Guessing::all_sizes);
  const std::vector<inspect::StagePlan> stages = inspect::plan_of(context, model, inputs.arrays);
  progress.reset();
  if (inputs.has_guessed_sizes) note_random_inputs(inputs);
  std::cout << stages_text(stages, options, context);
}

}  // namespace

void inspect(const InspectOptions& options) {
  const Context context = make_context(options.context);
  if (options.ir || options.plan) return print_stages(options, context);
  protect_sources(options, options.page, "the page", ".html");
  const ModelFile& file = options.model;
  Inspection inspection{utf8_of(file.path),
                        with_progress("reading", [&] { return inspect::summarize(file.path, file.signature); })};
  try {
    inspection.costs = measure_costs(options, context);
  } catch (const Error& error) {
    // The summary is worth having by itself, unless more was asked for.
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
