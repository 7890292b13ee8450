// The convolution and pooling that quantised and fused operators are made of. Each reads the call's attributes.
#pragma once

#include "formats/onnx/call.h"
#include "ops/window.h"

namespace weft::onnx {

// How a convolution's filter moves.
ops::Window filter_window(Call& call, Value x, Value filter);
// The bias may be absent.
Value convolution(Call& call, Value x, Value filter, Value bias);
Value average_pool(Call& call, Value x);

}  // namespace weft::onnx
