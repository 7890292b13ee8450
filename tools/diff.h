// The search behind `weft diff`.
//
// Asking for every tensor at once would undo the fusions, and with them their faults. So the model is cut after a node,
// keeping as outputs only what later nodes read, and the search is for a cut that departs while the one before agrees.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/comparison.h"

namespace weft::tools {

struct Verdict {
  bool agrees = true;  // At the outputs.
  std::optional<Outline::Node> first_node{};
  std::vector<std::pair<std::string, Difference>> outputs{};
};

// Each row is written as soon as it is known, the first node before the outputs.
Verdict report_differences(Comparison& comparison, bool has_made_up_inputs, std::ostream& out);

std::string to_json(const Verdict& verdict);

}  // namespace weft::tools
