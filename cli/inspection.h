// What `weft inspect` found, as a table, as JSON or as a page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/summary.h"
#include "timing.h"

namespace weft::cli {

// What depends on the inputs.
struct Costs {
  Outline outline;
  size_t planned_bytes = 0;
  // With --profile: the sum of the steps, and each node's part of it.
  std::optional<double> seconds{};
  std::vector<NodeTime> times{};
};

struct Inspection {
  std::string model;
  inspect::Summary summary;
  std::optional<Costs> costs{};
  std::string why_no_costs{};
};

std::string to_text(const Inspection& inspection);
// On one line if `indent` is -1.
std::string to_json(const Inspection& inspection, int indent);
// One file that needs no other.
std::string to_page(const Inspection& inspection);

}  // namespace weft::cli
