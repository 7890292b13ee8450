// Depthwise convolution and pooling: each lane is a channel, and a few pixels share each weight that is loaded.
#pragma once

#include "backends/cpu/kernels/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// `op` is add or max for pooling, or mul for the sum of products with the weights.
template <ScalarOp op, int pixels, int vectors>
HWY_INLINE void slide_block(const WindowRun& run, int64_t pixel, int64_t channel, int64_t last_lanes) {
  Sums<pixels, vectors> sums;
  sums.last_lanes = last_lanes;
  sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(op == ScalarOp::max ? -infinity : 0); });
  const float* corner = run.input + pixel * run.input_stride + channel;
  for (const WindowRun::Tap& tap : run.taps) {
    sums.for_each([&](Floats& sum, int p, int v) HWY_ATTR {
      const Floats x = sums.read(corner + tap.input + p * run.input_stride, v);
      if constexpr (op == ScalarOp::mul) {
        sum = hn::MulAdd(x, sums.read(run.weights + tap.weight + channel, v), sum);
      } else {
        sum = op == ScalarOp::max ? maximum(sum, x) : sum + x;
      }
    });
  }
  sums.finish(*run.finish, pixel, channel);
  sums.write(run.output + pixel * run.output_stride + channel, run.output_stride);
}

template <ScalarOp op, int pixels, int vectors>
HWY_INLINE void slide_pixels(const WindowRun& run, int64_t pixel) {
  int64_t channel = 0;
  for (; channel + vectors * lanes <= run.channels; channel += vectors * lanes) {
    slide_block<op, pixels, vectors>(run, pixel, channel, lanes);
  }
  for (; channel < run.channels; channel += lanes) {
    slide_block<op, pixels, 1>(run, pixel, channel, std::min(lanes, run.channels - channel));
  }
}

template <ScalarOp op>
HWY_FLATTEN void slide(const WindowRun& run) {
  int64_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4) slide_pixels<op, 4, 2>(run, pixel);
  for (; pixel < run.pixels; ++pixel) slide_pixels<op, 1, 4>(run, pixel);
}

inline WindowKernel find_pool(ScalarOp op) { return op == ScalarOp::max ? slide<ScalarOp::max> : slide<ScalarOp::add>; }

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
