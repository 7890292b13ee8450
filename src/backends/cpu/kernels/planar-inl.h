// Convolution and pooling with a pixel in each lane, for images whose rows are contiguous and whose channels are too
// few, or too far apart, to fill a vector.
#pragma once

#include <array>

#include "backends/cpu/kernels/accumulators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// One vector of each of a few rows, for every output channel. `op` is as in window-inl.h.
template <ScalarOp op, int rows, int channels>
HWY_INLINE void planar_block(const PlanarRun& run, int64_t top, int64_t left) {
  Accumulators<rows, 1> sums[channels];
  WEFT_UNROLL for (auto& each : sums) {
    each.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(op == ScalarOp::max ? -infinity : 0); });
  }
  const float* corner = run.input + top * run.input_stride + left;
  for (size_t tap = 0; tap < run.taps.size(); ++tap) {
    WEFT_UNROLL for (int row = 0; row < rows; ++row) {
      const Floats x = load(corner + run.taps[tap] + row * run.input_stride);
      WEFT_UNROLL for (int channel = 0; channel < channels; ++channel) {
        Floats& sum = sums[channel].at[row][0];
        if constexpr (op == ScalarOp::mul) {
          sum = hn::MulAdd(x, splat(run.channels[channel].weights[tap]), sum);
        } else {
          sum = op == ScalarOp::max ? maximum(sum, x) : sum + x;
        }
      }
    }
  }
  WEFT_UNROLL for (int channel = 0; channel < channels; ++channel) {
    const PlanarRun::Channel& to = run.channels[channel];
    sums[channel].last_lanes = std::min(lanes, run.columns - left);
    sums[channel].template apply<true>(to.head, top, left);
    sums[channel].write(to.output + top * run.output_stride + left, run.output_stride);
  }
}

// The last block overlaps the one above it.
template <ScalarOp op, int channels, int rows = std::min(7, (registers - 4) / (channels + 1) + 1)>
HWY_FLATTEN void slide_planar(const PlanarRun& run) {
  if constexpr (rows > 1) {
    if (run.rows < rows) return slide_planar<op, channels, 1>(run);
  }
  for (int64_t top = 0; top < run.rows; top += rows) {
    for (int64_t left = 0; left < run.columns; left += lanes) {
      planar_block<op, rows, channels>(run, std::min(top, run.rows - rows), left);
    }
  }
}

inline PlanarKernel find_planar(ScalarOp op, int channels) {
  if (op != ScalarOp::mul) return op == ScalarOp::max ? slide_planar<ScalarOp::max, 1> : slide_planar<ScalarOp::add, 1>;
  constexpr std::array<PlanarKernel, PlanarRun::max_channels> kernels{
      slide_planar<ScalarOp::mul, 1>, slide_planar<ScalarOp::mul, 2>, slide_planar<ScalarOp::mul, 3>,
      slide_planar<ScalarOp::mul, 4>};
  return kernels[channels - 1];
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
