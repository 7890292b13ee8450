// The discrete Fourier transform, of any length, in O(n log n) and in double precision.
#pragma once

#include <vector>

#include "ir/host_op.h"

namespace weft::ops::host {

// Of float32 or float64 signals [..., length, parts], or with two axes, planes [..., height, length, parts]. There is
// one part, which is real, or the real and the imaginary. The result has both. An optional second operand,
// [length], is a window: its products with the signals are not rounded.
struct Fft {
  static const ir::Definition definition;
  int axes = 1;
  bool inverse = false;
  bool normalized = false;  // Divides by the number of elements of a signal or plane.
  bool one_sided = false;   // Keeps the first length / 2 + 1 bins.

  std::vector<ir::TensorType> infer(ir::Operands operands) const;
  void run(ir::Invocation& call) const;
  // For writers: a matmul with a constant matrix for each axis.
  std::vector<ir::Value> lower(ir::Operands operands) const;
};

}  // namespace weft::ops::host
