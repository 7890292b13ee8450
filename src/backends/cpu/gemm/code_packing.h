// Packing weight-only codes, with their scales and zeros, into the panels that BlockScales describes.
#pragma once

#include "backends/cpu/kernels/gemm/kernel.h"
#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// Each has a row for each column of B, and need not be aligned.
struct QuantizedColumns {
  int64_t columns = 0;
  int64_t blocks = 0;
  const std::byte* codes = nullptr;   // Of whole blocks. Of two in a byte, the first is the lower.
  const std::byte* scales = nullptr;  // [columns][blocks]
  const std::byte* zeros = nullptr;   // The same, or null.
  DataType type = float32;            // Of both: float32 or float16.
};

// Whether float16 holds each scale and zero exactly.
bool fits_float16(const QuantizedColumns& weights);

int64_t packed_size(const QuantizedColumns& weights, const BlockScales& layout, int64_t width);
// `packed` must be filled with zeros.
void pack_codes(const Frame& frame, const QuantizedColumns& weights, const BlockScales& layout, int64_t width,
                std::byte* packed);

}  // namespace weft::cpu
