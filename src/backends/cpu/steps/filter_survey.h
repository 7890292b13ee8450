// Telling trained filters from those that were designed.
//
// Winograd's method is accurate relative to a patch's largest terms, not to each result's own. That suits trained
// weights. A mask, a box filter, a causal kernel or a selection is there for a result that is exact, or never negative,
// or blind to some pixels, and the method would spoil that.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

class FilterSurvey {
 public:
  FilterSurvey(const Kernels& kernels, int64_t taps, int64_t channels);

  // Takes in a panel, [tap][channel][width]. False if one of its filters is of one sign, is mostly zeros, leaves out a
  // tap, has only whole numbers or few distinct ones, or is not finite. One that is all zeros is exact in any method.
  bool is_unstructured(const float* panel, int64_t width);

  // For each input channel, the square of its weights' magnitude in the panels so far, as a share of the largest.
  void write_channel_gains(std::span<float> gains) const;

 private:
  const Kernels& kernels_;
  int64_t taps_;
  int64_t channels_;
  std::vector<float> channel_magnitudes_;  // A vector for each.
};

}  // namespace weft::cpu
