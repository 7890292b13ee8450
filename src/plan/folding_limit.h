// Refusing a graph whose constants would take far more memory than its file, before any is computed.
#pragma once

#include "ir/graph.h"

namespace weft::plan {

// Throws if what a lowered graph computes from constants alone is beyond Limits::folded_bytes.
// A node that `packs` copies its first two operands if they are constants, and so writes out what they repeat.
void check_folding(const ir::Graph& graph, bool (*packs)(const ir::Node&) = nullptr);

}  // namespace weft::plan
