// weft bench
#include <iostream>

#include "base/paths.h"
#include "commands.h"
#include "inputs.h"
#include "tools/bench_report.h"
#include "tools/text.h"

namespace weft::cli {

void bench(const BenchOptions& options) {
  const Context context = make_context(options.context);
  protect_sources(options, options.trace, "the trace", ".json");
  tools::BenchReport report{utf8_of(options.model.path)};
  const tools::Clock::time_point start = tools::Clock::now();
  const Model model = options.model.load();
  report.load = tools::seconds_since(start);

  measure(context, model, read_inputs(model, options), options.profile || !options.trace.empty(), report);
  if (!options.trace.empty()) tools::write_text(options.trace, to_trace(report));
  if (!options.profile) report.steps.reset();
  warn_of_nodes_on_cpu(report.nodes_on_cpu);
  std::cout << (options.json ? to_json(report) : to_text(report));
}

}  // namespace weft::cli
