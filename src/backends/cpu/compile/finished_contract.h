// A contraction together with the element-wise work that its kernel does while the sums are still in registers.
#pragma once

#include "backends/cpu/gemm/coded_product.h"
#include "ir/primitives.h"
#include "ir/rewrite.h"

namespace weft::cpu {

// clamp(contract(a, b) * scale + shift + residual), in float32. Those three terms may be absent. They have the
// result's rank; the scale and the shift have size 1 along every loop that only `a` has, and may along others.
struct FinishedContract {
  enum Operand : uint8_t { a, b, scale, shift, residual, code_scales, code_zeros, operand_count };

  static const ir::Definition definition;
  ir::Contract contract{};
  Clamp clamp{};
  // If there is one, `b` and the last two operands are the panels that it describes, and not what `contract` indexes.
  std::optional<Coding> coding{};
};

// Moves a map of one operation into the contraction that it reads, if nothing else reads that. Constant scales and
// shifts are combined, so a batch normalisation after a convolution costs nothing. This and the next rule change a
// rounding only where the result has no ir::Sensitivity.
extern const ir::Rule finish_contracts;

// contract(a, b) / number -> contract(a, b) * (1 / number), which adds one rounding to the many of the sum.
extern const ir::Rule invert_divisors;

}  // namespace weft::cpu
