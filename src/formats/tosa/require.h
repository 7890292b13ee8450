// Stating a rule that a file must keep.
#pragma once

#include "base/error.h"

namespace weft::tosa {

template <class... Args>
void require(bool holds, Pattern<Args...> otherwise, const Args&... arguments) {
  if (!holds) fail(ErrorKind::invalid_file, otherwise, arguments...);
}

}  // namespace weft::tosa
