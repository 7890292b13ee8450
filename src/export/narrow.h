// Numbers for the fields of a format that are narrower than weft's.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace weft::exporter {

// Throws if it does not fit. `what` is such as "a stride".
template <class Field>
Field checked_cast(int64_t number, std::string_view what) {
  if (!std::in_range<Field>(number)) {
    fail(ErrorKind::unsupported, "{} is {}, but the format has {} at most", what, number,
         std::numeric_limits<Field>::max());
  }
  return static_cast<Field>(number);
}

}  // namespace weft::exporter
