// What resizing shares with sampling at given points.
#pragma once

#include "ir/graph.h"

namespace weft::onnx {

// Keys's kernel with the coefficient `a`.
ir::Value cubic_weight(ir::Value distance, double a);

}  // namespace weft::onnx
