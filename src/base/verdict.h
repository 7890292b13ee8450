// Telling what is wrong with a model from what went wrong while it was looked at.
#pragma once

#include "weft/error.h"

namespace weft {

// Only such an error may be listed among a model's faults, or worked around. Any other ends the call as it is.
inline bool is_verdict(const Error& error) {
  return error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::over_limit &&
         error.kind() != ErrorKind::cancelled;
}

}  // namespace weft
