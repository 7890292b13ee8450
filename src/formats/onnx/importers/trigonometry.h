// The angle that PyTorch means by its export of atan2.
#pragma once

#include "ir/graph.h"

namespace weft::onnx {

// ONNX has no atan2, so both of PyTorch's exporters write
//
//   a = Atan(y / x)
//   Where(x < 0, Where(y > 0, a + pi, a - pi), a)
//
// That is -pi on the negative axis and NaN at the origin, where PyTorch has pi and 0. Few numbers lie there by chance,
// but the first and middle bins of a real signal's spectrum are always real, and silence is always 0.
//
// So if `choice` is that outer Where, and x and y come from one spectrum, this gives PyTorch's angle. A zero of either
// sign counts as positive, since its sign is an accident of the transform's algorithm. Otherwise it gives `choice`.
ir::Value with_intended_phase(ir::Value choice);

}  // namespace weft::onnx
