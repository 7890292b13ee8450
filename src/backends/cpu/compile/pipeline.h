// What the engine may do to a graph, and the passes that come before planning.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "ir/graph.h"
#include "weft/precision.h"

namespace weft::cpu {

// The rewrites that a graph runs without, and the planner's own. Users skip them by name.
std::span<const std::string_view> optional_rewrites();

struct Choices {
  Precision precision = Precision::strict;
  std::vector<std::string> skipped{};

  // Throws unless it is one of optional_rewrites(), so that the list cannot fall behind the code.
  bool allows(std::string_view rewrite) const;
  // That of one contraction: `standard` becomes `strict` where a discontinuity would magnify the difference.
  Precision precision_of(const ir::Node& contraction) const;
};

// Runs them, in their order.
void prepare(ir::Graph& graph, const Kernels& kernels, const Choices& choices);

}  // namespace weft::cpu
