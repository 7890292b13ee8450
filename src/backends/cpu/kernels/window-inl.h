// Convolution and pooling without a gemm. In the first kernels each lane is a channel, and a few pixels share each
// weight that is loaded.
#pragma once

#include <array>

#include "backends/cpu/kernels/accumulators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// `op` is add or max for pooling, or mul for the sum of products with the weights.
template <ScalarOp op, int pixels, int vectors>
HWY_INLINE void slide_block(const WindowRun& run, int64_t pixel, int64_t channel, int64_t last_lanes) {
  Accumulators<pixels, vectors> sums;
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
  sums.apply(*run.head, pixel, channel);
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

// The nine weights of one vector of channels stay in registers. Each column of the image is loaded once, and added to
// the sums of all the windows that hold it.
template <int stride, int rows>
HWY_FLATTEN void slide_3x3(const Depthwise3x3& given) {
  constexpr int height = (rows - 1) * stride + 3;
  const Depthwise3x3 run = given;  // Stores could otherwise change it, for all that the compiler knows.
  for_each_chunk(run.channels, [&](auto chunk) HWY_ATTR {
    Floats weights[3][3];
    WEFT_UNROLL for (int tap = 0; tap < 9; ++tap) {
      weights[tap / 3][tap % 3] =
          chunk.read(run.weights.data + tap / 3 * run.weights.row_stride + tap % 3 * run.weights.column_stride);
    }
    Floats column[height];
    const auto load_column = [&](int64_t x) HWY_ATTR {
      if (x < run.first || x >= run.end) {
        WEFT_UNROLL for (Floats& each : column) each = splat(0);
        return;
      }
      WEFT_UNROLL for (int y = 0; y < height; ++y) column[y] =
          chunk.read(run.inputs[y] + (x - run.first) * run.input_strides[y]);
    };
    using Partial = Accumulators<rows, 1>;
    const auto add_column = [&](Partial sums, int tap) HWY_ATTR {
      sums.for_each([&](Floats& sum, int row, int) HWY_ATTR {
        WEFT_UNROLL for (int y = 0; y < 3; ++y) sum = hn::MulAdd(column[row * stride + y], weights[y][tap], sum);
      });
      return sums;
    };
    Partial none;
    none.clear();
    none.last_lanes = chunk.count;

    load_column(0);
    Partial current = add_column(none, 0);
    Partial next = none;
    if constexpr (stride == 1) {
      load_column(1);
      current = add_column(current, 1);
      next = add_column(none, 0);
    }
    for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
      if constexpr (stride == 2) {
        load_column(2 * pixel + 1);
        current = add_column(current, 1);
      }
      load_column(stride * pixel + 2);
      Partial done = add_column(current, 2);
      current = stride == 1 ? add_column(next, 1) : add_column(none, 0);
      if constexpr (stride == 1) next = add_column(none, 0);
      done.apply(run.head, 0, chunk.start);
      done.write(run.output.data + pixel * run.output.column_stride + chunk.start, run.output.row_stride);
    }
  });
}

inline Depthwise3x3Kernel find_depthwise_3x3(int stride, int rows) {
  if (stride == 1) return rows == 1 ? slide_3x3<1, 1> : slide_3x3<1, 2>;
  return rows == 1 ? slide_3x3<2, 1> : slide_3x3<2, 2>;
}

inline WindowKernel find_pool(ScalarOp op) { return op == ScalarOp::max ? slide<ScalarOp::max> : slide<ScalarOp::add>; }

// Convolution and pooling with a pixel in each lane, for images whose rows are contiguous and whose channels are too
// few, or too far apart, to fill a vector.

// One vector of each of a few rows, for every output channel. `op` is as above.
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
