// Turning nodes into steps. Layouts flow forwards: a contraction chooses the one that its kernel likes, most other
// results follow their operands, and a copy is made only where a step or an output needs another.
#pragma once

#include "backends/cpu/compile/constants.h"
#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/run/plan.h"

namespace weft::cpu {

// Whether the engine has a step for this operator, which then need not be lowered.
bool runs_whole(const ir::Node& node);

Plan make_plan(std::span<const ir::Value> outputs, const Kernels& kernels, const Choices& choices,
               Constants& constants);

}  // namespace weft::cpu
