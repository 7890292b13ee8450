// Codes that are narrower than a byte.
#pragma once

#include "ir/graph.h"

namespace weft::onnx {

// The codes of 1, 2, 4 or 8 bits in each uint8, lowest first, along the last axis.
ir::Value unpacked(ir::Value bytes, int bits);

}  // namespace weft::onnx
