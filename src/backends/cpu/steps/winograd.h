// 3x3 convolution by Winograd's method. Each square patch of outputs, `side` wide, comes from (side + 2)^2 matrix
// products instead of 9 side^2: 2.25 times fewer multiplications for a side of 2, and 4 times fewer for 4.
#pragma once

#include "backends/cpu/steps/sums.h"

namespace weft::cpu {

// The loops of the image's height and width, each with the loop of its taps. Strides and dilations are 1.
struct WinogradLoops {
  int height = 0;
  int width = 0;
  int vertical_taps = 0;
  int horizontal_taps = 0;
  int depth = 0;
};

constexpr int64_t winograd_points(int side) { return int64_t{side + 2} * (side + 2); }

// As pack_panels(), but each panel's nine taps become a matrix for each point. `depth` has the two loops of the taps
// and then that of the input channels.
void pack_winograd(const Kernels& kernels, int side, const std::byte* source, const Nest& depth, const Loop& columns,
                   float* packed);

// The weights are the result of pack_winograd(), and the image is contiguous along `depth`.
Step winograd_step(const Sums& sums, const WinogradLoops& loops, int side);

}  // namespace weft::cpu
