// Matrix products and convolutions of uint8 by int8, or of bfloat16. Their wide sums are never stored: any formula
// takes each block of them while it is in the first-level cache, and so rescales, clamps or narrows it.
#pragma once

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/sums.h"

namespace weft::cpu {

// How the reduced loops and the columns of the weights are laid out for the kernels.
struct NarrowPacking {
  Order taps{};
  Order depth{};  // Along which the image is contiguous.
  int column = 0;
  bool is_depthwise = false;
  int64_t element_size = 1;

  // The terms that lie together for each column.
  int64_t group() const { return is_depthwise ? 1 : NarrowPanel::word / element_size; }
};

// Packs a matrix of `weights` for each iteration of `matrices`, one after another.
void pack_narrow(const Binder& binder, const Place& weights, const Order& matrices, const NarrowPacking& packing,
                 const std::byte* first, std::byte* packed);
Step narrow_packing_step(const Place& packed, const Place& weights, const Order& matrices,
                         const NarrowPacking& packing);

struct NarrowProduct {
  Sums sums{};  // Its weights are packed, and their place says only where each matrix starts.
  NarrowPacking packing{};
  uint8_t padding = 0;   // Each byte of it.
  int sums_operand = 0;  // Of the formula.
};

Step narrow_product_step(const NarrowProduct& product, const Formula& finish, const Kernels& kernels);

}  // namespace weft::cpu
