// The recurrence that a quantised operator is made of.
#pragma once

#include "formats/onnx/importers.h"

namespace weft::onnx {

// An LSTM with the call's attributes and its other inputs.
Results lstm(Call& call, Value weight, Value recurrent_weight);

}  // namespace weft::onnx
