// weft inspect
#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "base/paths.h"
#include "commands.h"
#include "inputs.h"
#include "inspect/plan.h"
#include "tools/inspection.h"
#include "tools/progress.h"
#include "tools/text.h"

namespace weft::cli {
namespace {

std::string plan_text(const inspect::StagePlan& stage) {
  const std::string arena = tools::with_prefix(static_cast<double>(stage.arena_bytes), "B");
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
  const Model model = options.model.load();
  const tools::Inputs inputs = inputs_for(model, options, tools::Guessing::all_sizes);
  const std::vector<inspect::StagePlan> stages =
      tools::with_progress("compiling", [&] { return inspect::plan_of(context, model, inputs.arrays); });
  if (inputs.has_guessed_sizes) note_random_inputs(inputs);
  std::cout << stages_text(stages, options, context);
}

}  // namespace

void inspect(const InspectOptions& options) {
  const Context context = make_context(options.context);
  if (options.ir || options.plan) return print_stages(options, context);
  protect_sources(options, options.page, "the page", ".html");
  const ModelFile& file = options.model;
  tools::Inspection inspection{utf8_of(file.path), tools::with_progress("reading", [&] {
                                 return inspect::summarize(file.path, file.signature);
                               })};
  const bool has_inputs =
      !options.shapes.empty() || !options.values.empty() || !options.files.empty() || !options.archive.empty();
  inspection.add_costs(has_inputs || options.profile || !options.page.empty(), [&] {
    const Model model = file.load();
    return measure_costs(context, model, read_inputs(model, options), options.profile);
  });
  if (const auto& costs = inspection.costs; costs && options.profile) {
    warn_of_nodes_on_cpu(costs->nodes_on_cpu);
    if (std::ranges::all_of(costs->times, [](const tools::NodeTime& time) { return time.kernels.empty(); }))
      note(format("no step of {} belongs to one node, so only the whole has a time", context.backend()));
  }
  if (!options.page.empty()) tools::write_text(options.page, to_page(inspection));
  if (options.json) {
    std::cout << to_json(inspection, 2);
  } else if (options.page.empty()) {
    std::cout << to_text(inspection);
  }
}

}  // namespace weft::cli
