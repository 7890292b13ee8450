// Plain loops over the primitives: the meaning of a graph. Sums accumulate in double. This is the reference that every
// fast path is tested against, and the folder of constants.
#pragma once

#include <span>
#include <vector>

#include "base/constant.h"
#include "base/scalar.h"
#include "ir/expression.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft::eval {

// The values of `roots`, which must depend only on primitives. `inputs` are by position.
std::vector<Constant> evaluate(std::span<const ir::Value> roots, std::span<const Constant> inputs = {},
                               const ir::Sizes& sizes = {});

// scalar_ops.cc

// One scalar operation, but not a leaf. `type` is the result's.
Scalar compute(ir::ScalarOp op, DataType type, Scalar a, Scalar b = {}, Scalar c = {});

}  // namespace weft::eval
