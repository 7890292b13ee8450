// weft bench
#include <algorithm>
#include <chrono>
#include <iostream>

#include "api/state.h"
#include "base/function_ref.h"
#include "bench_report.h"
#include "commands.h"
#include "inputs.h"

namespace weft::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// For a second, within bounds that suit both the slowest models and the fastest.
void repeat(FunctionRef<void()> once) {
  constexpr int min_runs = 10;
  constexpr int max_runs = 100'000;
  const Clock::time_point start = Clock::now();
  for (int runs = 0; runs < min_runs || (runs < max_runs && seconds_since(start) < 1); ++runs) once();
}

double quantile(std::vector<double>& samples, double fraction) {
  const auto place = samples.begin() + static_cast<ptrdiff_t>(fraction * samples.size());
  std::ranges::nth_element(samples, place);
  return *place;
}

std::vector<StepProfile> median_profile(runtime::Session& session) {
  std::vector<StepProfile> steps;
  std::vector<std::vector<double>> times;
  repeat([&] {
    steps = session.profile();
    times.resize(steps.size());
    for (size_t step = 0; step < steps.size(); ++step) times[step].push_back(steps[step].seconds);
  });
  for (size_t step = 0; step < steps.size(); ++step) steps[step].seconds = quantile(times[step], 0.5);
  return steps;
}

}  // namespace

void bench(const BenchOptions& options) {
  const Context context(options.context);
  BenchReport report{options.model, context.backend(), context.threads()};

  Clock::time_point start = Clock::now();
  const Model model = Model::load(options.model);
  report.load = seconds_since(start);

  Tensors inputs = read_inputs(context, model, options);
  add_random_inputs(context, model, options.shapes, inputs);
  for (const Port& port : model.inputs()) report.inputs.push_back({port.name, inputs.at(port.name)});

  start = Clock::now();
  const Graph graph = context.compile(model);
  const std::vector<NamedTensor> outputs = named(model.outputs(), context.run(graph, report.inputs));
  report.first_run = seconds_since(start);
  warn_of_nodes_on_cpu(graph);

  std::vector<double> times;
  repeat([&] {
    start = Clock::now();
    context.dispatch(graph, report.inputs, outputs);
    times.push_back(seconds_since(start));
  });
  report.runs = times.size();
  report.fastest = quantile(times, 0);
  report.median = quantile(times, 0.5);
  report.slow = quantile(times, 0.9);

  if (options.profile) report.steps = median_profile(*start_run(context, graph, report.inputs, outputs));
  std::cout << (options.json ? to_json(report) : to_text(report));
}

}  // namespace weft::cli
