// Checks that a graph is well formed, so that a fault in a lowering or a rewrite is caught before it reaches memory.
#pragma once

#include "ir/graph.h"

namespace weft::ir {

// Throws an internal error unless every node's types still follow from its operands, and every indexing map without
// padding stays inside its operand at the example's sizes, unless those are made up.
void verify(const Graph& graph);

// Whether `rewrite` and `lower` end with that check. The test suites ask for it with WEFT_VERIFY_PASSES=1.
bool verifies_every_pass();

}  // namespace weft::ir
