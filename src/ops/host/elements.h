// Host ops that the IR's scalar operations cannot spell.
#pragma once

#include "ir/graph.h"

namespace weft::ops::host {

// The same bits as another type of the same width.
ir::Value reinterpret(ir::Value x, DataType type);
// Of the square float64 matrices on the last two axes.
ir::Value determinant(ir::Value matrices);

}  // namespace weft::ops::host
