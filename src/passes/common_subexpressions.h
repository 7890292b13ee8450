// Computing once what a graph computes several times.
#pragma once

#include "ir/graph.h"

namespace weft::passes {

// Merges equal contractions, reductions and other costly nodes, with what follows them alike:
//
//   relu(conv(pad(x), w)) + relu(conv(pad(x), w)) -> y + y
//
// Other equal maps and views stay apart, since each can be fused into its one reader for less than it would cost to
// store. So do nodes of different sensitivity. Equal constants are shared already, by the cache that holds them.
void merge_common_subexpressions(ir::Graph& graph);

}  // namespace weft::passes
