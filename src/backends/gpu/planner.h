// From a trace to a plan.
#pragma once

#include "backends/gpu/host_tables.h"
#include "backends/gpu/plan.h"
#include "backends/gpu/traits.h"
#include "weft/precision.h"

namespace weft::gpu {

// Lowers and rewrites the graph until it holds only what the planner takes. It is in pipeline.cc.
HostTables prepare(ir::Graph& graph, const Traits& traits, Precision precision);

// Which results are stored as the narrow floats that the model declares them to be, where it lets them be wider.
enum class Rounding : uint8_t { as_declared, none };

Plan make_plan(const ir::Graph& graph, Precision precision, Rounding rounding);

}  // namespace weft::gpu
