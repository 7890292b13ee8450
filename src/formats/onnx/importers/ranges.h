// What ONNX makes an error of, where the primitives would clamp. Each function gives its operand back, and the run
// fails if anything then depends on that. What is known while tracing is checked at once.
#pragma once

#include "formats/onnx/call.h"

namespace weft::onnx {

// Every element of `subject` must be from `low` to `high`. The message calls one a `noun`, which must be a literal.
Value provided(Call& call, Value value, std::string_view noun, Value subject, Dim low, Dim high);
inline Value in_range(Call& call, std::string_view noun, Value value, Dim low, Dim high) {
  return provided(call, value, noun, value, low, high);
}
// Indices into an axis of that size, which count from its end if negative.
inline Value valid_indices(Call& call, Value indices, Dim size) {
  return in_range(call, "index", indices, -size, size - 1);
}
// Floats may be 0.
Value valid_divisor(Call& call, Value divisor);

}  // namespace weft::onnx
