// Matrix products and convolutions of uint8 by int8. Their int32 sums are never stored: any formula takes each block of
// them while it is in the first-level cache, and so rescales, clamps or dequantises it.
#pragma once

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/sums.h"

namespace weft::cpu {

// How the reduced loops and the columns of the weights are laid out for the kernels.
struct BytePacking {
  Order taps{};
  Order depth{};  // Along which the image is contiguous.
  int column = 0;
  bool is_depthwise = false;

  int64_t group() const { return is_depthwise ? 1 : BytePanel::quad; }
};

// Packs a matrix of `weights` for each iteration of `matrices`, one after another.
void pack_bytes(const Binder& binder, const Place& weights, const Order& matrices, const BytePacking& packing,
                const std::byte* first, std::byte* packed);
Step byte_packing_step(const Place& packed, const Place& weights, const Order& matrices, const BytePacking& packing);

struct ByteProduct {
  Sums sums{};  // Its weights are packed, and their place says only where each matrix starts.
  BytePacking packing{};
  uint8_t padding = 0;
  int sums_operand = 0;  // Of the formula.
};

Step byte_product_step(const ByteProduct& product, const Formula& finish, const Kernels& kernels);

}  // namespace weft::cpu
