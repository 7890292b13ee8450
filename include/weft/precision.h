// How far a backend may depart from an operator's formula to be faster.
#pragma once

#include <string_view>

#include "weft/export.h"

namespace weft {

enum class Precision {
  // Each result has float32's accuracy relative to the values that it is made from. Faster methods, such as Winograd's,
  // are used only where they keep that, and where no floor, cast or comparison would magnify their rounding.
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
