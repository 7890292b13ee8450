// The discrete Fourier transform, of any length, in O(n log n) and in double precision.
#pragma once

#include "ir/graph.h"

namespace weft::ops::host {

// Of float32 or float64 signals [..., length, 2], whose last axis holds the real and imaginary parts. The inverse is
// divided by the length.
ir::Value fourier_transform(ir::Value signals, bool inverse);

}  // namespace weft::ops::host
