// The rewrites that come before planning, in their order.
#pragma once

#include <span>

#include "backends/cpu/choices.h"
#include "backends/cpu/kernels/kernels.h"
#include "ir/graph.h"

namespace weft::cpu {

// The names of those that a graph runs without, and of the planner's own.
std::span<const std::string_view> optional_rewrites();

void prepare(ir::Graph& graph, const Kernels& kernels, const Choices& choices);

}  // namespace weft::cpu
