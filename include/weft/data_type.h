// The types of tensor elements.
#pragma once

#include <string_view>

#include "weft/export.h"

namespace weft {

enum class DataType {
  // WebNN's types.
  float32,
  float16,
  int32,
  uint32,
  int64,
  uint64,
  int8,
  uint8,
  // Two elements to a byte, low half first, with no padding between rows.
  int4,
  uint4,
  // Found in loaded models; the builder refuses them.
  boolean,
  int16,
  uint16,
  bfloat16,
  float64,
  float8_e4m3fn,  // Has no infinity: what overflows it becomes NaN.
  float8_e5m2,
};
using enum DataType;

// "float32", "uint8", "bool" and so on.
WEFT_API std::string_view to_string(DataType type);

}  // namespace weft
