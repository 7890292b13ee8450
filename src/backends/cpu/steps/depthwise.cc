#include "backends/cpu/steps/depthwise.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

class DepthwiseTask final : public ContractionTask {
 public:
  DepthwiseTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction,
                const ir::Window& down, const ir::Window& across)
      : ContractionTask(binder, places, contraction),
        kernels_(binder.kernels),
        stride_(static_cast<int>(down.stride)),
        down_(side_of(binder, places, down)),
        across_(side_of(binder, places, across)),
        channels_(binder.nest(places, std::array{contraction.column})[0]),
        zeros_(channels_.size) {
    Order others = contraction.outer;
    std::ranges::copy_if(contraction.rows, std::back_inserter(others),
                         [&](int loop) { return loop != down.image_loop && loop != across.image_loop; });
    images_ = merged(binder.nest(places, others));
  }

  size_t scratch_bytes() const override { return epilogue_.scratch_bytes(); }

  double operations() const override {
    return 18 * static_cast<double>(iterations(images_) * down_.outputs.size * across_.outputs.size * channels_.size);
  }

  void run(const Frame& frame) override {
    const int64_t bands = divide_up(down_.outputs.size, Depthwise3x3::max_rows);
    frame.share_sums(iterations(images_) * bands, static_cast<double>(across_.outputs.size * channels_.size),
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t item = begin; item < end; ++item) {
                         slide(frame, offsets_at(images_, item / bands), item % bands * Depthwise3x3::max_rows,
                               scratch);
                       }
                     });
  }

 private:
  struct Side {
    Loop outputs;
    Loop taps;
    // The positions that lie inside the image, counted from the first window's corner.
    int64_t first = 0;
    int64_t end = INT64_MAX;
  };

  Side side_of(const Binder& binder, std::span<const Place> places, const ir::Window& window) const {
    const Nest loops = binder.nest(places, std::array{window.image_loop, window.filter_loop});
    Side side{loops[0], loops[1]};
    for (size_t axis = 0; axis < edges().size(); ++axis) {
      if (side.taps.strides[first_coordinate + axis] == 0) continue;
      side.first = std::max(-edges()[axis].start, int64_t{0});
      side.end = static_cast<int64_t>(edges()[axis].extent) - edges()[axis].start;
    }
    return side;
  }

  void slide(const Frame& frame, const Offsets& image, int64_t top, std::byte* scratch) const {
    const Offsets corner = advanced(image, down_.outputs.strides, top);
    const auto rows = static_cast<int>(std::min<int64_t>(Depthwise3x3::max_rows, down_.outputs.size - top));
    Depthwise3x3 run{.inputs = {},
                     .input_strides = {},
                     .first = across_.first,
                     .end = across_.end,
                     .weights = {address(frame, rhs_tensor, corner), down_.taps.strides[rhs_tensor],
                                 across_.taps.strides[rhs_tensor]},
                     .output = {address(frame, result_tensor, corner), down_.outputs.strides[result_tensor],
                                across_.outputs.strides[result_tensor]},
                     .pixels = across_.outputs.size,
                     .channels = channels_.size,
                     .head = epilogue_.head(frame, corner, {})};
    const int64_t pitch = across_.taps.strides[lhs_tensor];
    for (int y = 0; y < (rows - 1) * stride_ + 3; ++y) {
      const bool is_inside = top * stride_ + y >= down_.first && top * stride_ + y < down_.end;
      const int64_t offset = corner[lhs_tensor] + y * down_.taps.strides[lhs_tensor] + across_.first * pitch;
      run.inputs[y] = is_inside ? address(frame, lhs_tensor, {}) + offset : zeros_.data();
      run.input_strides[y] = is_inside ? pitch : 0;
    }
    kernels_.depthwise_3x3(stride_, rows)(run);
    for (int row = 0; row < rows && epilogue_.plan().tail; ++row)
      apply_tail(frame, advanced(corner, down_.outputs.strides, row), across_.outputs, channels_, scratch);
  }

  const Kernels& kernels_;
  int stride_;
  Side down_;
  Side across_;
  Loop channels_;
  std::vector<float> zeros_;
  Nest images_;
};

}  // namespace

Step depthwise_3x3_step(const Contraction& contraction, const ir::Window& down, const ir::Window& across) {
  return make_step<DepthwiseTask, Cut::bands>("depthwise 3x3", contraction.places, contraction, down, across);
}

}  // namespace weft::cpu
