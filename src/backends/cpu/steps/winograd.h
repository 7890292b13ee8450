// Convolution by Winograd's method. A patch of outputs comes from a matrix product at each of a few points, which takes
// fewer multiplications: 4 times fewer for 4x4 outputs of a 3x3 filter, and 2.8 for 2x2 outputs of a 5x5 filter.
#pragma once

#include "backends/cpu/steps/sums.h"
#include "ir/loop_roles.h"

namespace weft::cpu {

struct WinogradPlan {
  WinogradShape shape{};
  std::vector<ir::Window> windows{};  // Down, unless that has one tap, and across. Strides and dilations are 1.
  int depth = 0;                      // The loop of the input channels.
};

// As pack_panels(), but each panel's taps become a matrix for each point. `depth` has the loops of the taps and then
// that of the input channels.
void pack_winograd(const Kernels& kernels, WinogradShape shape, const std::byte* source, const Nest& depth,
                   const Loop& columns, float* packed);

// The weights are the result of pack_winograd(), and the image is contiguous along the input channels.
Step winograd_step(const Sums& sums, const WinogradPlan& plan);

}  // namespace weft::cpu
