// Refusing a graph whose constants would take far more memory than its file, before any is computed.
#pragma once

#include "ir/graph.h"

namespace weft::plan {

// Throws if what a lowered graph computes from constants alone is beyond Limits::folded_bytes.
void check_folding(const ir::Graph& graph);

}  // namespace weft::plan
