// A node that a function of the program's own computes.
#pragma once

#include "formats/onnx/call.h"

namespace weft::onnx {

// It is a host op, whose results' types and shapes are found by running it.
std::vector<Value> import_custom(Call& call);

}  // namespace weft::onnx
