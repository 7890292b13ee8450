// Convolution and pooling without a gemm. In the first kernels each lane is a channel, and a few pixels share each
// weight that is loaded.
#pragma once

#include <array>

#include "backends/cpu/kernels/accumulators-inl.h"
#include "backends/cpu/kernels/scalar.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Or the compiler loads it again for each multiply-add that reads it.
HWY_INLINE Floats in_register(Floats x) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(x.raw));
#endif
  return x;
}

inline void for_each_line(WindowRun run, WindowKernel kernel) {
  for (int64_t line = 0; line < run.lines.count; ++line, run.advance()) kernel(run);
}

// `op` is add or max for pooling, or mul for the sum of products with the weights. Each column of the image is loaded
// once for a segment, and goes into the sums of all the windows that hold it.
template <ScalarOp op, int taps, int stride, class Input>
class Slide {
 public:
  static void run(const WindowRun& run) {
    if constexpr (op == ScalarOp::mul && std::is_same_v<Input, float> && lanes > 1) {
      if (run.group_size > 1) return for_each_line(run, slide_in_turns);
    }
    const auto is_whole = [](const WindowRun::Segment& segment) { return segment.columns == (1U << columns) - 1; };
    const bool are_whole = run.pixels >= pixels && std::ranges::all_of(run.segments, is_whole);
    const int64_t end = has_masks ? run.channels : run.channels / lanes * lanes;
    for (int64_t pixel = 0; pixel < run.pixels; pixel += pixels) {
      if (!(are_whole ? slide<Form::whole> : slide<Form::at_edge>)(run, pixel, 0, end))
        slide<Form::general>(run, pixel, 0, end);
      if (end < run.channels) slide<Form::general>(run, pixel, end, run.channels);
    }
  }

 private:
  static constexpr int pixels = WindowRun::tile_pixels;
  static constexpr int columns = (pixels - 1) * stride + taps;

  // The first two take a maximum that may lose a NaN, and only whole vectors of channels unless masks cost nothing.
  static constexpr bool has_masks = lanes == 16 && std::is_same_v<Input, float>;
  enum class Form : uint8_t { whole, at_edge, general };

  struct Sums : Accumulators<pixels, 1> {
    Floats totals[4];  // Of all that a maximum read, in chains that do not wait for each other. NaN if any was.
  };

  // By recursion, since g++ 12 leaves the sums in memory if it has to unroll loops or see through lambdas here.
  template <Form form, int column, int tap = 0>
  static HWY_INLINE void add_to_windows(Sums& sums, Floats x, const Floats* weights) {
    if constexpr (constexpr int start = column - tap; start >= 0 && start % stride == 0 && start / stride < pixels) {
      Floats& sum = sums.at[start / stride][0];
      if constexpr (op == ScalarOp::mul) sum = hn::MulAdd(x, weights[tap], sum);
      if constexpr (op == ScalarOp::add) sum = sum + x;
      if constexpr (op == ScalarOp::max) sum = form == Form::general ? maximum(sum, x) : at_least(x, sum);
    }
    if constexpr (tap + 1 < taps) add_to_windows<form, column, tap + 1>(sums, x, weights);
  }

  template <Form form, int column = 0>
  static HWY_INLINE void add_columns(Sums& sums, const Input* input, int64_t step, uint32_t inside,
                                     const Floats* weights) {
    input = opaque(input);
    if (form == Form::whole || HWY_LIKELY((inside >> column & 1) != 0)) {
      const Floats x = in_register(load(input, sums.last_lanes));
      if (op == ScalarOp::max && form != Form::general) sums.totals[column % 4] = sums.totals[column % 4] + x;
      add_to_windows<form, column>(sums, x, weights);
    }
    if constexpr (column + 1 < columns) add_columns<form, column + 1>(sums, input + step, step, inside, weights);
  }

  // One tile of each line, for some channels. False if it may have lost a NaN.
  template <Form form>
  static HWY_NOINLINE HWY_FLATTEN bool slide(const WindowRun& given, int64_t pixel, int64_t begin, int64_t end) {
    WindowRun run = given;  // Stores could otherwise change it, for all that the compiler knows.
    const int64_t count = form == Form::whole ? pixels : run.pixels - pixel;
    Sums sums;
    WEFT_UNROLL for (Floats& total : sums.totals) total = splat(0);
    for (int64_t line = 0; line < run.lines.count; ++line, run.advance()) {
      const Input* corner = static_cast<const Input*>(run.input) + pixel * stride * run.input_stride;
      for (int64_t channel = begin; channel < end; channel += lanes) {
        sums.last_lanes = has_masks || form == Form::general ? std::min(lanes, end - channel) : lanes;
        WEFT_UNROLL for (int p = 0; p < pixels; ++p) sums.at[p][0] = splat(op == ScalarOp::max ? -infinity : 0);
        for (const WindowRun::Segment& segment : run.segments) {
          Floats weights[taps]{};
          if constexpr (op == ScalarOp::mul) {
            const float* from = run.weights + (run.shares_weights ? 0 : channel) + segment.weight;
            WEFT_UNROLL for (int tap = 0; tap < taps; ++tap, from = opaque(from + run.weight_stride)) weights[tap] =
                sums.read(from, 0);
          }
          add_columns<form>(sums, corner + channel + segment.input, run.input_stride, segment.columns, weights);
        }
        sums.finish(run.head, run.output, run.output_stride, pixel, channel, count);
      }
    }
    const Floats total = sums.totals[0] + sums.totals[1] + sums.totals[2] + sums.totals[3];
    return hn::AllTrue(floats, hn::Eq(total, total));
  }

  // For small groups. Every turn reads the same columns, so they are first staged side by side, with their padding.
  static HWY_NOINLINE HWY_FLATTEN void slide_in_turns(const WindowRun& given) {
    constexpr size_t most_staged = 9;
    const WindowRun run = given;
    const Ints in_group = hn::Set(ints, static_cast<int32_t>(run.group_size - 1));
    const auto next_lane = hn::IndicesFromVec(
        floats, hn::Or(hn::AndNot(in_group, hn::Iota(ints, 0)), hn::And(in_group, hn::Iota(ints, 1))));
    alignas(64) float staged[most_staged][columns * lanes];
    for (int64_t pixel = 0; pixel < run.pixels; pixel += pixels) {
      for (int64_t channel = 0; channel < run.channels; channel += lanes) {
        const float* corner = static_cast<const float*>(run.input) + pixel * stride * run.input_stride + channel;
        Sums sums;
        sums.last_lanes = std::min(lanes, run.channels - channel);
        sums.clear();
        for (size_t first = 0; first < run.segments.size(); first += most_staged) {
          const auto segments = run.segments.subspan(first, std::min(most_staged, run.segments.size() - first));
          for (size_t at = 0; at < segments.size(); ++at)
            stage(segments[at], corner, run.input_stride, sums.last_lanes, staged[at]);
          for (int64_t turn = 0; turn < run.group_size; ++turn) {
            for (size_t at = 0; at < segments.size(); ++at) {
              const float* from = run.weights + channel + turn * run.turn_stride + segments[at].weight;
              Floats weights[taps];
              WEFT_UNROLL for (int tap = 0; tap < taps; ++tap, from += run.weight_stride) {
                weights[tap] = sums.read(from, 0);
                __builtin_prefetch(from + 32, 0, 2);  // These are too many streams for the processor to follow.
              }
              add_staged(sums, staged[at], weights);
            }
            WEFT_UNROLL for (int p = 0; p < pixels; ++p) sums.at[p][0] = hn::TableLookupLanes(sums.at[p][0], next_lane);
          }
        }
        sums.finish(run.head, run.output, run.output_stride, pixel, channel, run.pixels - pixel);
      }
    }
  }

  static HWY_INLINE void stage(WindowRun::Segment segment, const float* corner, int64_t step, int64_t count,
                               float* to) {
    WEFT_UNROLL for (int column = 0; column < columns; ++column) {
      const bool is_inside = (segment.columns >> column & 1) != 0;
      store(is_inside ? load(corner + (segment.input + column * step), count) : splat(0), to + column * lanes);
    }
  }

  template <int column = 0>
  static HWY_INLINE void add_staged(Sums& sums, const float* staged, const Floats* weights) {
    add_to_windows<Form::whole, column>(sums, in_register(load(staged + column * lanes)), weights);
    if constexpr (column + 1 < columns) add_staged<column + 1>(sums, staged, weights);
  }
};

template <ScalarOp op, class Input = float, int most_taps = (op == ScalarOp::mul ? 7 : 5)>
WindowKernel find_slide(int taps, int stride) {
  if constexpr (most_taps == 1) {
    return Slide<op, 1, 1, Input>::run;
  } else {
    if (taps < most_taps) return find_slide<op, Input, most_taps - 2>(taps, stride);
    return stride == 1 ? Slide<op, most_taps, 1, Input>::run : Slide<op, most_taps, 2, Input>::run;
  }
}

inline WindowKernel find_window(ScalarOp op, DataType type, int taps, int stride) {
  if (type == bfloat16) return find_slide<ScalarOp::mul, uint16_t>(taps, stride);
  return with_op<ScalarOp::mul, ScalarOp::add, ScalarOp::max>(
      op, [&](auto known) -> WindowKernel { return find_slide<decltype(known)::value>(taps, stride); });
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
  if (type == int8) return [](const WindowRun& run) { for_each_line(run, max_pool_bytes<int8_t>); };
  return [](const WindowRun& run) { for_each_line(run, max_pool_bytes<uint8_t>); };
}

// Convolution with a pixel in each lane, for images whose rows are contiguous and whose channels are too few to fill a
// vector. A few output channels share each load.

// One vector of each of a few rows, for every output channel.
template <int rows, int channels>
HWY_INLINE void planar_block(const PlanarRun& run, int64_t top, int64_t left) {
  Accumulators<rows, 1> sums[channels];
  WEFT_UNROLL for (auto& each : sums) each.clear();
  const float* corner = run.input + top * run.input_stride + left;
  for (size_t tap = 0; tap < run.taps.size(); ++tap) {
    WEFT_UNROLL for (int row = 0; row < rows; ++row) {
      const Floats x = load(corner + run.taps[tap] + row * run.input_stride);
      WEFT_UNROLL for (int channel = 0; channel < channels; ++channel) {
        Floats& sum = sums[channel].at[row][0];
        sum = hn::MulAdd(x, splat(run.channels[channel].weights[tap]), sum);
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
template <int channels, int rows = std::min(7, (registers - 4) / (channels + 1) + 1)>
HWY_FLATTEN void slide_planar(const PlanarRun& run) {
  if constexpr (rows > 1) {
    if (run.rows < rows) return slide_planar<channels, 1>(run);
  }
  for (int64_t top = 0; top < run.rows; top += rows) {
    for (int64_t left = 0; left < run.columns; left += lanes) {
      planar_block<rows, channels>(run, std::min(top, run.rows - rows), left);
    }
  }
}

inline PlanarKernel find_planar(int channels) {
  constexpr std::array<PlanarKernel, PlanarRun::max_channels - 1> kernels{slide_planar<2>, slide_planar<3>,
                                                                          slide_planar<4>};
  return kernels[channels - 2];
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
