// Codes that are narrower than a byte.
#pragma once

#include <initializer_list>

#include "ir/graph.h"

namespace weft::onnx {

// The codes of 1, 2, 4 or 8 bits in each uint8, lowest first, along the last axis.
ir::Value unpacked(ir::Value bytes, int bits);
// float32: the level that each code stands for.
ir::Value looked_up(ir::Value codes, std::initializer_list<double> levels);

}  // namespace weft::onnx
