// Convolution and pooling without a gemm. In the first kernels each lane is a channel, and a few pixels share each
// weight that is loaded.
#pragma once

#include <array>

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// `op` is add or max for pooling, or mul for the sum of products with the weights. Each column of the image is loaded
// once for a segment, and goes into the sums of all the windows that hold it.
template <ScalarOp op, int taps, int stride>
struct Slide {
  static constexpr int pixels = WindowRun::tile_pixels;
  static constexpr int columns = (pixels - 1) * stride + taps;
  using Sums = Accumulators<pixels, 1>;

  template <bool is_whole, class Chunk>
  static HWY_INLINE void add(const WindowRun& run, const float* corner, const WindowRun::Segment& segment, Chunk chunk,
                             Sums& sums) {
    Floats weights[taps];
    WEFT_UNROLL for (int tap = 0; tap < taps; ++tap) weights[tap] =
        op == ScalarOp::mul ? chunk.read(run.weights + segment.weight + tap * run.weight_stride) : splat(0);
    const float* input = corner + segment.input;
#pragma GCC unroll 32
    for (int column = 0; column < columns; ++column) {
      if (is_whole || (segment.columns >> column & 1) != 0) {
        const Floats x = chunk.read(input);
        sums.for_each([&](Floats& sum, int pixel, int) HWY_ATTR {
          const int tap = column - pixel * stride;
          if (tap < 0 || tap >= taps) return;
          sum = op == ScalarOp::mul ? hn::MulAdd(x, weights[tap], sum)
                                    : (op == ScalarOp::max ? maximum(sum, x) : sum + x);
        });
      }
      input += run.input_stride;
      asm("" : "+r"(input));  // Or the compiler keeps an offset for each column, and runs out of registers.
    }
  }

  static HWY_FLATTEN void run(const WindowRun& given) {
    const WindowRun run = given;  // Stores could otherwise change it, for all that the compiler knows.
    for (int64_t pixel = 0; pixel < run.pixels; pixel += pixels) {
      const float* corner = static_cast<const float*>(run.input) + pixel * stride * run.input_stride;
      for_each_chunk(run.channels, [&](auto chunk) HWY_ATTR {
        Sums sums;
        sums.last_lanes = chunk.count;
        sums.for_each([](Floats& sum, int, int) HWY_ATTR { sum = splat(op == ScalarOp::max ? -infinity : 0); });
        for (const WindowRun::Segment& segment : run.segments) {
          if (chunk.count == lanes && segment.columns == (1U << columns) - 1) {
            add<true>(run, corner, segment, chunk, sums);
          } else {
            add<false>(run, corner, segment, chunk, sums);
          }
        }
        if (op == ScalarOp::mul) sums.apply(run.head, pixel, chunk.start, run.pixels - pixel);
        sums.write(static_cast<float*>(run.output) + pixel * run.output_stride + chunk.start, run.output_stride,
                   run.pixels - pixel);
      });
    }
  }
};

template <ScalarOp op, int taps>
WindowKernel slide_by(int stride) {
  return stride == 1 ? Slide<op, taps, 1>::run : Slide<op, taps, 2>::run;
}

inline WindowKernel find_window(ScalarOp op, int taps, int stride) {
  if (taps > 3) return taps == 5 ? slide_by<ScalarOp::mul, 5>(stride) : slide_by<ScalarOp::mul, 7>(stride);
  return with_op<ScalarOp::mul, ScalarOp::add, ScalarOp::max>(op, [&](auto known) -> WindowKernel {
    return taps == 1 ? Slide<known(), 1, 1>::run : slide_by<known(), 3>(stride);
  });
}

// Max pooling of bytes, `width` channels at a time. The last vector overlaps the one before.
template <class Byte, int64_t width = hn::MaxLanes(hn::ScalableTag<Byte>())>
HWY_FLATTEN void max_pool_bytes(const WindowRun& given) {
  if constexpr (width > 1) {
    if (given.channels < width) return max_pool_bytes<Byte, (width > 16 ? 16 : width / 4)>(given);
  }
  constexpr int pixels = WindowRun::tile_pixels;
  const WindowRun run = given;
  const hn::CappedTag<Byte, width> bytes;
  for (int64_t left = 0; left < run.pixels; left += pixels) {
    for (int64_t start = 0; start < run.channels; start += width) {
      const int64_t channel = std::min(start, run.channels - width);
      hn::Vec<decltype(bytes)> greatest[pixels];
      WEFT_UNROLL for (auto& each : greatest) each = hn::Set(bytes, std::numeric_limits<Byte>::lowest());
      for (const WindowRun::Segment& segment : run.segments) {
        const int64_t first = segment.input + left * run.input_stride + channel;
        WEFT_UNROLL for (int pixel = 0; pixel < pixels; ++pixel) {
          if ((segment.columns >> pixel & 1) == 0) continue;
          const Byte* from = static_cast<const Byte*>(run.input) + (first + pixel * run.input_stride);
          greatest[pixel] = hn::Max(greatest[pixel], hn::LoadU(bytes, from));
        }
      }
      WEFT_UNROLL for (int pixel = 0; pixel < pixels; ++pixel) {
        if (left + pixel < run.pixels)
          hn::StoreU(greatest[pixel], bytes,
                     static_cast<Byte*>(run.output) + (left + pixel) * run.output_stride + channel);
      }
    }
  }
}

inline WindowKernel find_max_pool_bytes(DataType type) {
  return type == int8 ? max_pool_bytes<int8_t> : max_pool_bytes<uint8_t>;
}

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
