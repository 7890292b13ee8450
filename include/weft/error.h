// The one exception type that weft throws.
#pragma once

#include <stdexcept>
#include <string>

#include "weft/export.h"

namespace weft {

enum class ErrorKind {
  invalid_argument,  // WebNN's TypeError: the call was refused and changed nothing.
  invalid_state,     // WebNN's InvalidStateError: the object was destroyed or has done its job.
  invalid_file,      // A file is damaged, or is not of the format that was expected.
  io,                // A file could not be opened, read or written.
  unsupported,       // Valid, but beyond this build, backend or machine.
  out_of_memory,
  internal,    // A fault in weft itself.
  over_limit,  // The model asks for more than its Limits allow.
  cancelled,   // The caller asked for the run to stop.
};

class WEFT_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace weft
