// The types at the edges of a TOSA file that weft writes.
#pragma once

#include "base/data_type.h"

namespace weft::tosa {

// What an input or output of this type becomes. An unsigned integer keeps its bits, and any other its value.
constexpr DataType port_type(DataType type) {
  if (bit_width(type) == 4 || type == uint8) return int8;
  return type == uint16 ? int16 : (type == int64 ? int32 : type);
}

}  // namespace weft::tosa
