// What `weft inspect` found, as a table, as JSON or as a page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/summary.h"
#include "tools/timing.h"

namespace weft::tools {

// What depends on the inputs.
struct Costs {
  Outline outline;
  size_t planned_bytes = 0;
  // With --profile: the sum of the steps, and each node's part of it.
  std::optional<double> seconds{};
  std::vector<NodeTime> times{};
  std::vector<std::string> nodes_on_cpu{};
};

Costs measure_costs(const Context& context, const Model& model, const GivenInputs& given, bool times_nodes);

struct Inspection {
  std::string model;
  inspect::Summary summary;
  std::optional<Costs> costs{};
  std::string why_no_costs{};

  // The summary is worth having by itself, so an error becomes `why_no_costs` unless they are needed.
  void add_costs(bool are_needed, FunctionRef<Costs()> measure);
};

// inspection_report.cc and page.cc

std::string to_text(const Inspection& inspection);
// On one line if `indent` is -1.
std::string to_json(const Inspection& inspection, int indent);
// One file that needs no other.
std::string to_page(const Inspection& inspection);

}  // namespace weft::tools
