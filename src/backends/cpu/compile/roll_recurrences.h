// Keeping LSTMs and GRUs rolled, so that their length costs no time to compile, and may be dynamic.
#pragma once

#include "backends/backend.h"

namespace weft::cpu {

// Whether the node is a recurrent operator that the engine has kernels for: float32, with the usual activations and no
// peepholes. A single step is better unrolled, where it fuses with its neighbours.
bool stays_rolled(const ir::Node& node);

// Makes each such node a RolledRecurrence, whose matmuls `backend` compiles.
void roll_recurrences(ir::Graph& graph, Backend& backend, ConstantCache::Lease& constants);

}  // namespace weft::cpu
