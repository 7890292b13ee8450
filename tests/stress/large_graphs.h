// Chains and fans of any number of nodes, and all that can be done with one. A test and a benchmark share them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "weft/graph_builder.h"

namespace weft::stress {

// Its inputs are 2x2, and each of its outputs equals them, but only if every node has done its part.
struct LargeGraph {
  std::string_view name;
  std::vector<Operand> (*build)(GraphBuilder& builder, const Operand& x, int nodes);
  bool has_dynamic_size = false;
};

std::span<const LargeGraph> large_graphs();

// `perform` must call each phase that it is given: building, running on each backend, saving, loading, destroying.
// A wrong result throws. `nodes` is a multiple of 40.
using Perform = FunctionRef<void(const std::string& name, FunctionRef<void()> phase)>;
void go_through(const LargeGraph& graph, int nodes, const std::filesystem::path& folder, Perform perform);

}  // namespace weft::stress
