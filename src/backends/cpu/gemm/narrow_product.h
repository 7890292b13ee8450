// Matrix products and convolutions of uint8 by int8, or of bfloat16. Their wide sums are never stored: any formula
// takes each block of them while it is in the first-level cache, and so rescales, clamps or narrows it.
#pragma once

#include "backends/cpu/gemm/narrow_packing.h"
#include "backends/cpu/steps/contraction.h"
#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/epilogue.h"

namespace weft::cpu {

struct NarrowProduct {
  Contraction sums{};  // Its weights are packed, and their place says only where each matrix starts.
  NarrowPacking packing{};
  uint8_t padding = 0;                   // Each byte of it.
  int sums_operand = 0;                  // Of the formula.
  std::optional<PassagePlan> passage{};  // Which then takes the place of the formula.
};

Step narrow_product_step(const NarrowProduct& product, const Formula& finish, const Kernels& kernels);

}  // namespace weft::cpu
