// Convolution by Winograd's method. A patch of outputs comes from a gemm at each of a few points, which takes
// fewer multiplications: 4 times fewer for 4x4 outputs of a 3x3 filter, and 2.8 for 2x2 outputs of a 5x5 filter.
//
// - A dilated filter sees every so many pixels, and so does each patch.
// - The taps along any other axis, such as a video's time, are slices. Each is transformed, and they join K.
// - A long filter along one axis is cut into pieces of three taps, which are slices too. The last may overlap the one
//   before, and has zeros for the taps that they share. So no piece reads a pixel outside the filter's window.
// - Groups are taken a few at a time, as a set, whose channels are transformed together. Each has its own gemms.
//
// The method mixes all the pixels of a patch, so it is kept to where that is harmless. Filters with structure are never
// packed for it (filter_check.h). A patch that is not finite, or in which one window would drown beside the others, is
// computed directly (winograd-inl.h). Patches are fixed by the image's size, so threads have no say in that.
#pragma once

#include "backends/cpu/steps/contraction.h"
#include "ir/loop_roles.h"

namespace weft::cpu {

struct WinogradPlan {
  static constexpr int64_t max_slices = 12;  // With those of a long filter's pieces.

  WinogradShape shape{};
  std::vector<ir::Window> windows{};  // Down, unless that has one tap, and across. Their strides are 1.
  Order slices{};                     // The loops of the other taps.
  int depth = 0;                      // The loop of a group's input channels.
  bool has_few_patches = false;       // So that reading the weights takes about as long as the arithmetic.
};

// Where filters lie in the model's own constant, by the strides of the loops' first tensor.
struct FilterLayout {
  Loop groups;
  Nest depth;  // The loops of the windows' taps, of the slices, and of the input channels.
  Loop columns;
  int64_t width = 0;  // Of the panels that they are packed in.
};

// As a gemm packs B, but the taps become a matrix for each point, and the channels' gains follow the last
// panel. False, and of no use, if the filters have structure.
bool pack_winograd(const Kernels& kernels, WinogradShape shape, const std::byte* source, const FilterLayout& layout,
                   float* packed);
int64_t winograd_panel_width(const Kernels& kernels, const WinogradPlan& plan, int64_t columns);
int64_t winograd_floats(const Kernels& kernels, WinogradShape shape, const FilterLayout& layout);

// The weights are the result of pack_winograd(), and the image is contiguous along the input channels of all groups.
// `filters` are the weights before they were packed, which only patches that are computed directly read.
Step winograd_step(const Contraction& contraction, const WinogradPlan& plan, const Place& filters,
                   const FilterLayout& layout);

}  // namespace weft::cpu
