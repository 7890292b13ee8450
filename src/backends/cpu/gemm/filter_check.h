// Telling trained filters from those that were designed.
//
// Winograd's method and the paired gemm are accurate relative to a patch's or a row's largest terms, not to each
// result's own. That suits trained weights. A mask, a box filter, a causal kernel or a selection is there for a result
// that is exact, or never negative, or blind to some pixels, and the method would spoil that.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.h"

namespace weft::cpu {

class FilterCheck {
 public:
  FilterCheck(const Kernels& kernels, int64_t taps, int64_t channels);

  // Takes in a panel, [tap][channel][width]. False if one of its filters is of one sign, all but leaves out a tap, has
  // few distinct or only round numbers, or is not finite. One that is all zeros is exact in any method.
  bool is_unstructured(const float* panel, int64_t width);

  // Of all the panels: whether zeros make a filter blind to some of what others see. Whole filters and channels of
  // zeros do not count, and nor does a lone zero, which chance can give.
  bool has_blind_spots() const;

  // Whether the squares of some filter's weights could overflow or vanish.
  bool has_extremes() const { return has_extremes_; }

  // For each filter of the last panel.
  void write_mean_squares(float* mean_squares) const;

  // For each input channel, the square of its weights' magnitude, as a share of the largest.
  void write_channel_gains(std::span<float> gains) const;

 private:
  float total_of(const std::vector<float>& vectors, int64_t channel) const;

  const Kernels& kernels_;
  int64_t taps_;
  int64_t channels_;
  std::vector<float> channel_magnitudes_;  // A vector for each, as for the next.
  std::vector<float> channel_nonzeros_;
  std::vector<float> filter_nonzeros_;  // Of those that have any.
  std::vector<float> squares_;          // Of each filter of the last panel.
  bool has_extremes_ = false;
};

// What is found out about float32 weights when they are packed, and stored after them.
struct WeightTraits {
  bool are_finite = false;
  bool are_unstructured = false;
};

bool are_finite(std::span<const float> weights);
// `packed` is `matrices` of `panels` each, which are [k][width]. Unless they have structure, this scales each column by
// a power of two to about `paired_magnitude`, and writes the factors that undo it.
bool scale_for_pairing(const Kernels& kernels, float* packed, int64_t matrices, int64_t panels, int64_t k,
                       int64_t width, float* scales);

}  // namespace weft::cpu
