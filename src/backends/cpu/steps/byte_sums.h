// A sum of two tensors of bytes takes three scalings in fixed point, but only two multiply-adds in float32. With just
// 65,536 pairs of terms, the second can be proved to give the bytes of the first.
#pragma once

#include <optional>

#include "backends/cpu/kernels/requantization.h"

namespace weft::cpu {

// `exact` is in fixed point, of bytes and other bytes. Nothing if no float32 factors give every one of its results,
// whether or not a processor fuses its multiply-adds.
std::optional<RequantizationNumbers> as_real_sum(const RequantizationNumbers& exact);

}  // namespace weft::cpu
