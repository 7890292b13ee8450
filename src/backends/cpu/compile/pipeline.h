// The rewrites that come before planning, in their order.
#pragma once

#include "backends/cpu/compile/choices.h"
#include "backends/cpu/kernels/kernels.h"
#include "ir/graph.h"

namespace weft::cpu {

void prepare(ir::Graph& graph, const Kernels& kernels, const Choices& choices);

}  // namespace weft::cpu
