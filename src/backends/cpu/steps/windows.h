// Convolution and pooling of float32 without a gemm. In the first step the channels, the loop `column`, are contiguous.
#pragma once

#include "backends/cpu/steps/contraction.h"
#include "ir/loop_roles.h"

namespace weft::cpu {

// `op` is add or max for pooling, or mul for a convolution, whose weights are contiguous along the channels.
// Max pooling may also be of bytes, and a convolution's image of bfloat16. One that `rotates` is a
// passes::RotatingContract, whose turns are the last reduced loop.
Step window_step(const Contraction& contraction, ScalarOp op, bool rotates = false);

// Convolution and pooling of float32 along the rows of an image. A band of each plane is first staged in the cache
// with its padding, and with the columns of each phase of the stride side by side.

struct PlanarAxis {
  ir::Window window{};
  ir::Dim start{};   // Where the first window begins in the image: minus the padding.
  ir::Dim extent{};  // Of the image.
  ir::Dim pitch{};   // The image's stride.
};

struct PlanarShape {
  PlanarAxis height{};
  PlanarAxis width{};
  Order depth{};  // The loops of the input channels.

  Order plane() const { return {height.window.image_loop, width.window.image_loop}; }
};

// `column` is the loop of a group's output channels, and `outer` has the result's other loops but the image's. The
// result and residual are contiguous along the width, and the weights are dense over `depth` and then the taps.
// `op` is as for window_step().
Step planar_step(const Contraction& contraction, const PlanarShape& shape, ScalarOp op);

}  // namespace weft::cpu
