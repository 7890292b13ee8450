// Decides which nodes share a kernel, and how the tensors between kernels are laid out.
#pragma once

#include "backends/gpu/plan.h"

namespace weft::gpu {

// Whether the planner takes an operator without its being lowered.
bool runs_whole(const ir::Node& node);

// The graph's combinations must have been widened, and its argmin and argmax expanded.
Plan make_plan(const ir::Graph& graph);

}  // namespace weft::gpu
