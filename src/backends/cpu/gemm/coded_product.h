// Matrix products of float32 whose weights stay compressed in memory.
#pragma once

#include "backends/cpu/gemm/split_product.h"
#include "backends/cpu/steps/contraction.h"

namespace weft::cpu {

// What all panels of the weights share. They are as wide as panel_width() says, and are laid out as in a CodedPanel.
struct Coding {
  int bits = 16;
  float zero = 0;
  int64_t block = 0;
  int64_t blocks = 1;
};

// There is one matrix of weights, and the image is contiguous along the one reduced loop. `scales` and `zeros` may be
// absent.
Step coded_product_step(const Contraction& sums, const Coding& coding, const Place& scales, const Place& zeros,
                        Splitting splitting);

}  // namespace weft::cpu
