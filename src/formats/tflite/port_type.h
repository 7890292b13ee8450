// The types at the edges of a .tflite file.
#pragma once

#include "base/data_type.h"

namespace weft::tflite {

// What an input or output of this type becomes: a 4-bit element has a byte.
constexpr DataType port_type(DataType type) { return type == int4 ? int8 : (type == uint4 ? uint8 : type); }

}  // namespace weft::tflite
