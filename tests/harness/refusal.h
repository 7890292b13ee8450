// The message with which a call is refused.
#pragma once

#include <functional>
#include <string>

#include "weft/error.h"

namespace weft::harness {

// If the call is accepted or the error is of another kind, gives a text that no test expects.
inline std::string refusal(const std::function<void()>& call, ErrorKind kind = ErrorKind::invalid_argument) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind() == kind ? error.what() : "(an error of another kind)";
  }
  return "(accepted)";
}

}  // namespace weft::harness
