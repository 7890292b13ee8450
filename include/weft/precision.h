// How far a backend may depart from an operator's formula to be faster.
#pragma once

#include <string_view>

#include "weft/export.h"

namespace weft {

enum class Precision {
  // Results have float32's accuracy relative to a tensor's largest values. Wide 3x3 convolutions use Winograd's method,
  // under which an infinite input makes its neighbours' results NaN.
  standard,
  // Every sum is made of the formula's own terms.
  strict,
  // As `standard`, but products with constant weights may round both factors to bfloat16 where the processor multiplies
  // those faster. Results are then good to two or three digits.
  bf16,
};

// From "standard", "strict" or "bf16". Throws for any other name.
WEFT_API Precision parse_precision(std::string_view name);

}  // namespace weft
