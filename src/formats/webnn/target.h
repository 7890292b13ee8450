// WebNN as a target of the legalizer. The operators' own definitions say what it has.
#pragma once

#include "export/legalize.h"
#include "ops/operator.h"

namespace weft::webnn {

extern const exporter::Target target;

// WebNN's truth values are uint8.
constexpr DataType carried_as(DataType type) { return type == boolean ? uint8 : type; }

// The element-wise operator that does `op` on this type of last argument, or null.
const ops::Definition* operator_for(ir::ScalarOp op, DataType type);

}  // namespace weft::webnn
