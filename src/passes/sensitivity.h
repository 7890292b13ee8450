// Finding the results whose rounding matters.
//
// 41 * (1 / 41) is 0.99999994 in float32. That is as good as 1 to a softmax, but a floor makes it 0. So a rewrite that
// rounds otherwise than the model says first asks the node's ir::Sensitivity.
#pragma once

#include "ir/graph.h"

namespace weft::passes {

// For ir::decline.
inline constexpr std::string_view must_round_as_written = "its last bit could change a floor, a cast or a comparison";

// Sets the sensitivity of every node. It must come before operators are lowered, since the comparison inside a
// leakyRelu is no discontinuity, and would then look like one.
void mark_sensitivity(ir::Graph& graph);
// Before that, for a stage or a loop's body. What reads its outputs is out of sight, and may be a discontinuity.
void mark_outputs_as_inner(ir::Graph& graph);

}  // namespace weft::passes
