// The operators that TOSA has nearly as they are. Any other is lowered.
#pragma once

#include "formats/tosa/writing/emitter.h"

namespace weft::tosa::emitting {

bool has_operator(const ir::Node& node);
Handle write_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::tosa::emitting
