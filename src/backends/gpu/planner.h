// From a trace to a plan.
#pragma once

#include "backends/gpu/host_tables.h"
#include "backends/gpu/narrowing.h"
#include "backends/gpu/plan.h"
#include "backends/gpu/traits.h"
#include "weft/precision.h"

namespace weft::gpu {

// Lowers and rewrites the graph until it holds only what the planner takes. It is in pipeline.cc.
HostTables prepare(ir::Graph& graph, const Traits& traits, Precision precision);

Plan make_plan(const ir::Graph& graph, Precision precision, Rounding rounding);

}  // namespace weft::gpu
