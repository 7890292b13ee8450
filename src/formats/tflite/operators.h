// The operators that LiteRT has nearly as they are. Any other is lowered.
#pragma once

#include "formats/tflite/emitter.h"

namespace weft::tflite {

bool has_operator(const ir::Node& node);
Tensor write_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::tflite
