// Plain loops over the primitives: the meaning of a graph. Sums accumulate in double. This is the reference that every
// fast path is tested against, and the folder of constants.
#pragma once

#include <span>
#include <vector>

#include "base/constant.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft::eval {

// The values of `roots`, which must depend only on primitives. `inputs` are by position.
std::vector<Constant> evaluate(std::span<const ir::Value> roots, std::span<const Constant> inputs = {},
                               const ir::Sizes& sizes = {});

}  // namespace weft::eval
