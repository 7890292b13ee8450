// weft bench
#include <iostream>

#include "base/paths.h"
#include "bench_report.h"
#include "commands.h"
#include "progress.h"
#include "random_inputs.h"
#include "text.h"

namespace weft::cli {

void bench(const BenchOptions& options) {
  const Context context = make_context(options.context);
  protect_sources(options, options.trace, "the trace", ".json");
  BenchReport report{utf8_of(options.model.path), context.backend(), context.threads()};

  std::optional<Progress> progress("loading");
  Clock::time_point start = Clock::now();
  const Model model = options.model.load();
  report.load = seconds_since(start);

  const Arrays arrays = complete_inputs(model, options, Guessing::batches).arrays;
  const std::vector<NamedTensor> inputs = tensors_of(context, arrays);
  for (const Port& port : model.inputs()) report.inputs.emplace_back(port.name, arrays.at(port.name).descriptor());

  progress.emplace("compiling");
  start = Clock::now();
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> outputs = named(model.outputs(), context.run(graph, inputs));
  report.first_run = seconds_since(start);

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

  if (options.profile || !options.trace.empty()) {
    progress.emplace("timing steps");
    const Profile profile = measure_profile(context, graph, inputs, outputs);
    if (!options.trace.empty()) write_text(options.trace, to_trace(report, profile.last_runs));
    if (options.profile) {
      report.steps = profile.steps;
      report.nodes = slowest_nodes(inspect::outline_of(context, model, arrays), profile.steps);
    }
  }
  progress.reset();
  warn_of_nodes_on_cpu(graph);
  std::cout << (options.json ? to_json(report) : to_text(report));
}

}  // namespace weft::cli
