// What TensorRT-RTX runs itself. `make test-tensorrt` holds this to what its parser accepts.
#pragma once

#include "weft/support_limits.h"

namespace weft::onnxruntime {

void narrow_to_tensorrt(SupportLimits& limits);

}  // namespace weft::onnxruntime
