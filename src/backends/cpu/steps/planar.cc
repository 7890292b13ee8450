#include <algorithm>

#include "backends/cpu/steps/windows.h"
#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

constexpr int64_t band_floats = 32 << 10;
constexpr int64_t least_band_rows = 14;

// A PlanarAxis at known sizes.
struct Slide {
  Slide(const Binder& binder, std::span<const Place> places, const PlanarAxis& axis)
      : outputs(binder.nest(places, std::array{axis.window.image_loop})[0]),
        taps(binder.nest(places, std::array{axis.window.filter_loop})[0].size),
        stride(axis.window.stride),
        dilation(axis.window.dilation),
        start(binder.size(axis.start)),
        extent(binder.size(axis.extent)),
        pitch(binder.size(axis.pitch)) {}

  // Positions that `count` outputs read, padding included.
  int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }

  Loop outputs;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t start;
  int64_t extent;
  int64_t pitch;
};

class PlanarTask final : public ContractionTask {
 public:
  PlanarTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction,
             const PlanarShape& shape, ScalarOp op)
      : ContractionTask(binder, places, contraction),
        kernels_(binder.kernels),
        copy_(kernels_.copy(sizeof(float))),
        op_(op),
        height_(binder, places, shape.height),
        width_(binder, places, shape.width),
        groups_(merged(binder.nest(places, contraction.outer))),
        channels_(binder.nest(places, std::array{contraction.column})[0]),
        inputs_(list_offsets(binder.nest(places, shape.depth))),
        phases_(std::min(width_.stride, width_.span(1))),
        row_floats_(round_up(divide_up(width_.span(width_.outputs.size), width_.stride), 16)) {
    const int64_t planes = std::ssize(inputs_) * phases_;
    const int64_t most =
        std::max(band_floats / std::max(planes * row_floats_ * height_.stride, int64_t{1}), least_band_rows);
    bands_ = divide_up(height_.outputs.size, most);
    plane_floats_ = height_.span(divide_up(height_.outputs.size, bands_)) * row_floats_;
    taps_.reserve(inputs_.size() * height_.taps * width_.taps);
    for (int64_t input = 0; input < std::ssize(inputs_); ++input) {
      for (int64_t row = 0; row < height_.taps; ++row) {
        for (int64_t column = 0; column < width_.taps; ++column) {
          const int64_t x = column * width_.dilation;
          taps_.push_back((input * phases_ + x % width_.stride) * plane_floats_ + row * height_.dilation * row_floats_ +
                          x / width_.stride);
        }
      }
    }
    const int64_t end_x = std::min(width_.span(width_.outputs.size), width_.extent - width_.start);
    for (int64_t phase = 0; phase < phases_; ++phase) {
      inside_.emplace_back(divide_up(std::max(-width_.start - phase, int64_t{0}), width_.stride),
                           divide_up(std::max(end_x - phase, int64_t{0}), width_.stride));
    }
    cut_into_segments();
    scratch_.take<float>(staged_floats());
    weights_ = scratch_.take<float>(op == ScalarOp::mul ? std::ssize(taps_) * kernels_.lanes : 0);
    terms_ = scratch_.take<float>(2 * width_.outputs.size);
    short_segments_ = scratch_.take<WindowRun::Segment>(std::ssize(segments_));
  }

  size_t scratch_bytes() const override { return scratch_.end + epilogue_.scratch_bytes(); }
  double operations() const override { return op_ == ScalarOp::mul ? 2 * terms() : 0; }

  void run(const Frame& frame) override {
    const int64_t groups = iterations(groups_);
    frame.share(bands_ * groups, terms() / static_cast<double>(bands_ * groups) / 8,
                [&](int64_t begin, int64_t end, std::byte* scratch) {
                  auto* staged = reinterpret_cast<float*>(scratch);
                  for (int64_t band = begin / groups; band * groups < end; ++band) {
                    const int64_t top = height_.outputs.size * band / bands_;
                    const int64_t rows = height_.outputs.size * (band + 1) / bands_ - top;
                    fill_with_padding(staged);  // Every group of a band has it in the same places.
                    const int64_t last = std::min(end - band * groups, groups);
                    for (int64_t number = std::max(begin - band * groups, int64_t{0}); number < last; ++number) {
                      const Offsets group = offsets_at(groups_, number);
                      stage(address(frame, lhs_tensor, {}), group[lhs_tensor], top, rows, staged);
                      slide(frame, advanced(group, height_.outputs.strides, top), rows, scratch);
                    }
                  }
                });
  }

 private:
  // The last vector of the last row may reach beyond it.
  int64_t staged_floats() const { return std::ssize(inputs_) * phases_ * plane_floats_ + 16; }

  // The taps down each column of a filter, where neighbouring rows of the output share the rows that they load.
  void cut_into_segments() {
    if (height_.dilation == 1 && height_.stride <= 2) segment_taps_ = WindowRun::segment_taps(op_, height_.taps);
    segment_stride_ = segment_taps_ > 1 ? static_cast<int>(height_.stride) : 1;
    window_ = kernels_.window(op_, float32, segment_taps_, segment_stride_);
    for (int64_t tap = 0; tap < std::ssize(taps_); ++tap) {
      if (tap / width_.taps % segment_taps_ == 0)
        segments_.push_back({taps_[tap], tap * kernels_.lanes, rows_under(WindowRun::tile_pixels)});
    }
  }

  // A bit for each row that a segment has for so many of the output.
  uint32_t rows_under(int64_t outputs) const { return (1U << ((outputs - 1) * segment_stride_ + segment_taps_)) - 1; }

  double terms() const {
    return static_cast<double>(iterations(groups_) * channels_.size * height_.outputs.size * width_.outputs.size) *
           static_cast<double>(taps_.size());
  }

  void fill_with_padding(float* staged) const {
    const float padding = op_ == ScalarOp::max ? -std::numeric_limits<float>::infinity() : 0;
    copy_({&padding, 0, 0}, {staged, 0, 1}, 1, staged_floats());
  }

  // `corner` is the offset in the image of the first window, which may lie in the padding.
  void stage(const float* image, int64_t corner, int64_t top, int64_t rows, float* staged) const {
    const int64_t first_y = top * height_.stride;
    const int64_t begin_y = std::max(first_y, -height_.start);
    const int64_t end_y = std::min(first_y + height_.span(rows), height_.extent - height_.start);
    for (int64_t phase = 0; phase < phases_ && begin_y < end_y; ++phase) {
      const auto [begin, end] = inside_[phase];
      const int64_t offset = corner + begin_y * height_.pitch + (begin * width_.stride + phase) * width_.pitch;
      float* to = staged + phase * plane_floats_ + (begin_y - first_y) * row_floats_ + begin;
      for (size_t input = 0; input < inputs_.size() && begin < end; ++input, to += phases_ * plane_floats_) {
        copy_({image + (offset + inputs_[input][lhs_tensor]), height_.pitch, width_.stride * width_.pitch},
              {to, row_floats_, 1}, end_y - begin_y, end - begin);
      }
    }
  }

  void slide(const Frame& frame, const Offsets& corner, int64_t rows, std::byte* scratch) const {
    const Offsets& down = height_.outputs.strides;
    std::array<PlanarRun::Channel, PlanarRun::max_channels> channels;
    for (int64_t first = 0; first < channels_.size; first += PlanarRun::max_channels) {
      const auto count = static_cast<int>(std::min<int64_t>(PlanarRun::max_channels, channels_.size - first));
      for (int number = 0; number < count; ++number) {
        const Offsets at = advanced(corner, channels_.strides, first + number);
        channels[number] = {address(frame, rhs_tensor, at), address(frame, result_tensor, at),
                            epilogue_.head(frame, at, height_.outputs)};
      }
      if (count == 1) {
        slide_alone(channels[0], rows, scratch);
      } else {
        kernels_.planar(count)({reinterpret_cast<float*>(scratch), height_.stride * row_floats_, taps_, channels.data(),
                                down[result_tensor], rows, width_.outputs.size});
      }
      for (int number = 0; number < count && epilogue_.plan().tail; ++number) {
        apply_tail(frame, advanced(corner, channels_.strides, first + number), {rows, down}, width_.outputs,
                   scratch + scratch_.end);
      }
    }
  }

  // One channel takes the depthwise kernel, to which each row is a pixel, and each column a channel.
  void slide_alone(PlanarRun::Channel channel, int64_t rows, std::byte* scratch) const {
    const int64_t columns = width_.outputs.size;
    const auto repeated = [&](const float* values, int64_t count, int64_t times, float* to) -> const float* {
      if (values == nullptr) return nullptr;
      copy_({values, 1, 0}, {to, times, 1}, count, times);
      return to;
    };
    auto* terms = reinterpret_cast<float*>(scratch + terms_);
    channel.head.scale = repeated(channel.head.scale, 1, columns, terms);
    channel.head.bias = repeated(channel.head.bias, 1, columns, terms + columns);
    const float* weights =
        repeated(channel.weights, std::ssize(taps_), kernels_.lanes, reinterpret_cast<float*>(scratch + weights_));

    const int64_t line = height_.stride * row_floats_;
    const int64_t output_stride = height_.outputs.strides[result_tensor];
    const auto run = [&](int64_t top, int64_t count, std::span<const WindowRun::Segment> segments) {
      window_({.input = reinterpret_cast<float*>(scratch) + top * line,
               .input_stride = segment_taps_ > 1 ? row_floats_ : line,
               .segments = segments,
               .weights = weights,
               .weight_stride = width_.taps * kernels_.lanes,
               .output = channel.output + top * output_stride,
               .output_stride = output_stride,
               .pixels = count,
               .channels = columns,
               .head = channel.head.at(top, 0),
               .shares_weights = true});
    };
    const int64_t rest = rows % WindowRun::tile_pixels;
    if (rest < rows) run(0, rows - rest, segments_);
    if (rest == 0) return;
    const std::span shorter(reinterpret_cast<WindowRun::Segment*>(scratch + short_segments_), segments_.size());
    std::ranges::transform(segments_, shorter.begin(), [&](const WindowRun::Segment& segment) {
      return WindowRun::Segment{segment.input, segment.weight, rows_under(rest)};
    });
    run(rows - rest, rest, shorter);
  }

  const Kernels& kernels_;
  CopyKernel copy_;
  ScalarOp op_;
  Slide height_;
  Slide width_;
  Nest groups_;
  Loop channels_;
  BudgetedVector<Offsets> inputs_;  // The input channels of a group.
  int64_t phases_;
  int64_t row_floats_;  // In the staged band, which has a plane for each input channel and phase.
  std::vector<std::pair<int64_t, int64_t>> inside_;  // For each phase, its first and end columns that are no padding.
  int64_t plane_floats_ = 0;
  int64_t bands_ = 0;
  BudgetedVector<int64_t> taps_;
  BudgetedVector<WindowRun::Segment> segments_;
  int segment_taps_ = 1;
  int segment_stride_ = 1;
  WindowKernel window_ = nullptr;
  ScratchParts scratch_;  // The staged band, the next three, and then the epilogue's part.
  size_t weights_ = 0;
  size_t terms_ = 0;
  size_t short_segments_ = 0;
};

}  // namespace

Step planar_step(const Contraction& contraction, const PlanarShape& shape, ScalarOp op) {
  return make_step<PlanarTask>("planar", contraction.places, contraction, shape, op);
}

}  // namespace weft::cpu
