// Other forms of the operators that the IR allows beyond WebNN, and whose lowering WebNN could not express either.
#pragma once

#include "ir/graph.h"

namespace weft {

// The node's result from operators that are nearer to WebNN's, or nothing.
ir::Value nearer_to_webnn(const ir::Node& node);

}  // namespace weft
