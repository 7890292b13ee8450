// The weights of a narrow product, cut into the panels that its kernels read.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// How the reduced loops and the columns of the weights are laid out for the kernels.
struct NarrowPacking {
  Order taps{};
  Order depth{};  // Along which the image is contiguous.
  int column = 0;
  bool is_depthwise = false;
  int64_t element_size = 1;
  int64_t length_multiple = 1;  // Zeros make a column's terms, of all taps together, a multiple of this.

  // The terms that lie together for each column.
  int64_t group() const { return is_depthwise ? 1 : NarrowPanel::word / element_size; }
};

// Packs a matrix of `weights` for each iteration of `matrices`, one after another.
void pack_narrow(const Binder& binder, const Place& weights, const Order& matrices, const NarrowPacking& packing,
                 const std::byte* first, std::byte* packed);
Step narrow_packing_step(const Place& packed, const Place& weights, const Order& matrices,
                         const NarrowPacking& packing);

}  // namespace weft::cpu
