// Functions of one byte, as tables.
#pragma once

#include "ir/graph.h"

namespace weft::exporter {

// ops::LookUp in place of an int8 `value` that follows element by element from one other tensor of bytes and from
// numbers, by any operators. Nothing if it does not.
ir::Value as_look_up(ir::Value value);

}  // namespace weft::exporter
