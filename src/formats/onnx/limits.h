// How the reader refuses a count that is beyond one of its limits.
#pragma once

#include "base/error.h"
#include "ir/tape.h"

namespace weft::onnx {

// A count that follows from a made-up size does not show that the model is unsupported.
inline ErrorKind kind_of_excess(ir::Dim count) {
  return ir::Tape::is_provisional(count) ? ErrorKind::invalid_state : ErrorKind::unsupported;
}

}  // namespace weft::onnx
