// Measuring what `weft bench` reports.
#include <algorithm>
#include <functional>

#include "tools/bench_report.h"
#include "tools/progress.h"

namespace weft::tools {
namespace {

std::vector<TimedNode> slowest_nodes(const Outline& outline, const Steps& steps) {
  const double total = total_seconds(steps);
  const std::vector<NodeTime> times = time_by_node(outline, steps);
  std::vector<TimedNode> nodes;
  for (size_t number = 0; number < times.size(); ++number) {
    const double seconds = times[number].seconds;
    if (seconds > 0) nodes.push_back({outline.nodes[number], seconds, seconds / total});
  }
  std::ranges::sort(nodes, std::greater(), &TimedNode::seconds);
  return nodes;
}

std::vector<std::string> main_nodes_of(const Outline& outline, const Steps& steps) {
  std::vector<std::string> labels;
  for (const std::vector<int>& nodes : nodes_by_step(outline, steps)) {
    const StepProfile& step = steps[labels.size()];
    const auto main = std::ranges::max_element(nodes, {}, [&](int node) { return outline.nodes[node].flops; });
    labels.push_back(main == nodes.end() || !step.within.empty() ? step.label : outline.nodes[*main].label);
  }
  return labels;
}

}  // namespace

void measure(const Context& context, const Model& model, const GivenInputs& given, bool times_steps,
             BenchReport& report) {
  report.backend = context.backend();
  report.threads = context.threads();
  std::optional<Progress> progress("preparing inputs");
  const Arrays arrays = complete_inputs(model, given, Guessing::batches).arrays;
  const std::vector<NamedTensor> inputs = tensors_of(context, arrays);
  for (const Port& port : model.inputs()) report.inputs.emplace_back(port.name, arrays.at(port.name).descriptor());

  progress.emplace("compiling");
  Clock::time_point start = Clock::now();
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> outputs = named(model.outputs(), context.run(graph, inputs));
  report.first_run = seconds_since(start);
  report.nodes_on_cpu = graph.nodes_on_cpu();

  progress.emplace("timing runs");
  std::vector<double> times;
  repeat([&] {
    start = Clock::now();
    context.dispatch(graph, inputs, outputs);
    times.push_back(seconds_since(start));
  });
  report.runs = times.size();
  report.fastest = quantile(times, 0);
  report.median = quantile(times, 0.5);
  report.slow = quantile(times, 0.9);
  if (!times_steps) return;

  progress.emplace("timing steps");
  Profile profile = measure_profile(context, graph, inputs, outputs);
  const Outline outline = inspect::outline_of(context, model, arrays);
  report.main_nodes = main_nodes_of(outline, profile.steps);
  report.nodes = slowest_nodes(outline, profile.steps);
  report.steps = std::move(profile.steps);
  report.last_runs = std::move(profile.last_runs);
}

}  // namespace weft::tools
