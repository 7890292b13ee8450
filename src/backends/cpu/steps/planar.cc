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
  }

  size_t scratch_bytes() const override { return staged_bytes() + epilogue_.scratch_bytes(); }
  double operations() const override { return op_ == ScalarOp::mul ? 2 * terms() : 0; }

  void run(const Frame& frame) override {
    const int64_t groups = iterations(groups_);
    frame.share(bands_ * groups, terms() / static_cast<double>(bands_ * groups) / 8,
                [&](int64_t begin, int64_t end, std::byte* scratch) {
                  auto* staged = reinterpret_cast<float*>(scratch);
                  for (int64_t item = begin; item < end; ++item) {
                    const int64_t band = item / groups;
                    const int64_t top = height_.outputs.size * band / bands_;
                    const int64_t rows = height_.outputs.size * (band + 1) / bands_ - top;
                    // Every group of a band has its padding in the same places.
                    if (item == begin || item % groups == 0) fill_with_padding(staged);
                    const Offsets group = offsets_at(groups_, item % groups);
                    stage(address(frame, lhs_tensor, {}), group[lhs_tensor], top, rows, staged);
                    slide(frame, advanced(group, height_.outputs.strides, top), rows, staged);
                  }
                });
  }

 private:
  // The last vector of the last row may reach beyond it.
  int64_t staged_floats() const { return std::ssize(inputs_) * phases_ * plane_floats_ + 16; }

  size_t staged_bytes() const { return round_up(staged_floats() * sizeof(float), Memory::alignment); }

  double terms() const {
    return static_cast<double>(iterations(groups_) * channels_.size * height_.outputs.size * width_.outputs.size) *
           static_cast<double>(taps_.size());
  }

  void fill_with_padding(float* staged) const {
    const float padding = op_ == ScalarOp::max ? -std::numeric_limits<float>::infinity() : 0;
    kernels_.copy(sizeof(float))({&padding, 0, 0}, {staged, 0, 1}, 1, staged_floats());
  }

  // `corner` is the offset in the image of the first window, which may lie in the padding.
  void stage(const float* image, int64_t corner, int64_t top, int64_t rows, float* staged) const {
    const int64_t first_y = top * height_.stride;
    const int64_t begin_y = std::max(first_y, -height_.start);
    const int64_t end_y = std::min(first_y + height_.span(rows), height_.extent - height_.start);
    const int64_t end_x = std::min(width_.span(width_.outputs.size), width_.extent - width_.start);
    const CopyKernel copy = kernels_.copy(sizeof(float));
    for (int64_t phase = 0; phase < phases_ && begin_y < end_y; ++phase) {
      const int64_t begin = divide_up(std::max(-width_.start - phase, int64_t{0}), width_.stride);
      const int64_t end = divide_up(std::max(end_x - phase, int64_t{0}), width_.stride);
      const int64_t offset = corner + begin_y * height_.pitch + (begin * width_.stride + phase) * width_.pitch;
      float* to = staged + phase * plane_floats_ + (begin_y - first_y) * row_floats_ + begin;
      for (size_t input = 0; input < inputs_.size() && begin < end; ++input, to += phases_ * plane_floats_) {
        copy({image + (offset + inputs_[input][lhs_tensor]), height_.pitch, width_.stride * width_.pitch},
             {to, row_floats_, 1}, end_y - begin_y, end - begin);
      }
    }
  }

  void slide(const Frame& frame, const Offsets& corner, int64_t rows, float* staged) const {
    const Offsets& down = height_.outputs.strides;
    std::array<PlanarRun::Channel, PlanarRun::max_channels> channels;
    for (int64_t first = 0; first < channels_.size; first += PlanarRun::max_channels) {
      const auto count = static_cast<int>(std::min<int64_t>(PlanarRun::max_channels, channels_.size - first));
      for (int number = 0; number < count; ++number) {
        const Offsets at = advanced(corner, channels_.strides, first + number);
        channels[number] = {address(frame, rhs_tensor, at), address(frame, result_tensor, at),
                            epilogue_.head(frame, at, height_.outputs)};
      }
      kernels_.planar(op_, count)({staged, height_.stride * row_floats_, taps_, channels.data(), down[result_tensor],
                                   rows, width_.outputs.size});
      for (int number = 0; number < count && epilogue_.plan().tail; ++number) {
        apply_tail(frame, advanced(corner, channels_.strides, first + number), {rows, down}, width_.outputs,
                   reinterpret_cast<std::byte*>(staged) + staged_bytes());
      }
    }
  }

  const Kernels& kernels_;
  ScalarOp op_;
  Slide height_;
  Slide width_;
  Nest groups_;
  Loop channels_;
  BudgetedVector<Offsets> inputs_;  // The input channels of a group.
  int64_t phases_;
  int64_t row_floats_;  // In the staged band, which has a plane for each input channel and phase.
  int64_t plane_floats_ = 0;
  int64_t bands_ = 0;
  BudgetedVector<int64_t> taps_;
};

}  // namespace

Step planar_step(const Contraction& contraction, const PlanarShape& shape, ScalarOp op) {
  return make_step<PlanarTask>("planar", contraction.places, contraction, shape, op);
}

}  // namespace weft::cpu
