// Keeping the weights of matrix products as small in memory as they are in the file.
#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "ir/rewrite.h"

namespace weft::cpu {

// contract(x, float32(halves)) or contract(x, dequantize(codes)) -> a FinishedContract of the constants' panels. The
// packing is ordinary views, which the engine folds. Integer codes are scaled after they are summed, which
// rounds otherwise, so without `takes_integers` or before a discontinuity only float16 is kept.
ir::Rule keep_weights_coded(const Kernels& kernels, bool takes_integers);

}  // namespace weft::cpu
