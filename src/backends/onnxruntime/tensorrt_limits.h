// What TensorRT-RTX runs itself. `make test-tensorrt` holds this to what its parser accepts.
#pragma once

#include "ir/graph.h"
#include "weft/support_limits.h"

namespace weft::onnxruntime {

void restrict_to_tensorrt(SupportLimits& limits);

// False for an operator that it has, but not with these options or operands.
bool tensorrt_takes(const ir::Node& node);

}  // namespace weft::onnxruntime
