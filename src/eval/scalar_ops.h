// What each scalar operation means. Floats are computed in double and rounded once.
#pragma once

#include "base/scalar.h"
#include "ir/expression.h"

namespace weft::eval {

// Not for leaves. `type` is the result's.
Scalar compute(ir::ScalarOp op, DataType type, Scalar a, Scalar b = {}, Scalar c = {});

}  // namespace weft::eval
