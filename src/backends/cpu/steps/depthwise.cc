#include <algorithm>

#include "backends/cpu/steps/windows.h"
#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

class WindowTask final : public ContractionTask {
 public:
  WindowTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction, ScalarOp op)
      : ContractionTask(binder, places, contraction),
        kernel_(op == ScalarOp::mul ? binder.kernels.depthwise : binder.kernels.pool(op)),
        channels_(binder.nest(places, std::array{contraction.column})[0]),
        taps_(list_offsets(binder.nest(places, contraction.reduced))),
        multiplies_(op == ScalarOp::mul) {
    Nest rows = merged(binder.nest(places, contraction.rows));
    pixels_ = take_innermost(rows);
    lines_ = binder.nest(places, contraction.outer);
    lines_.insert(lines_.end(), rows.begin(), rows.end());
    find_breaks();
  }

  size_t scratch_bytes() const override {
    return std::max(taps_.size() * sizeof(WindowRun::Tap), epilogue_.scratch_bytes());
  }
  double operations() const override {
    return multiplies_ ? 2 * line_terms() * static_cast<double>(iterations(lines_)) : 0;
  }

  void run(const Frame& frame) override {
    frame.share(iterations(lines_), line_terms() / 8, [&](int64_t begin, int64_t end, std::byte* scratch) {
      for (int64_t line = begin; line < end; ++line) {
        const Offsets start = offsets_at(lines_, line);
        for (size_t run = 0; run + 1 < breaks_.size(); ++run) {
          slide(frame, advanced(start, pixels_.strides, breaks_[run]), breaks_[run + 1] - breaks_[run],
                reinterpret_cast<WindowRun::Tap*>(scratch));
        }
        apply_tail(frame, start, pixels_, channels_, scratch);
      }
    });
  }

 private:
  double line_terms() const {
    return static_cast<double>(pixels_.size * channels_.size) * static_cast<double>(taps_.size());
  }

  // The pixels of a line at which some tap enters or leaves the image.
  void find_breaks() {
    breaks_ = {0, pixels_.size};
    for (size_t axis = 0; axis < edges().size(); ++axis) {
      const int64_t step = pixels_.strides[first_coordinate + axis];
      if (step == 0) continue;
      for (const Offsets& tap : taps_) {
        for (const int64_t edge : {int64_t{0}, static_cast<int64_t>(edges()[axis].extent)}) {
          const int64_t distance = edge - edges()[axis].start - tap[first_coordinate + axis];
          if (distance > 0) breaks_.push_back(std::min(divide_up(distance, step), pixels_.size));
        }
      }
    }
    std::ranges::sort(breaks_);
    breaks_.erase(std::ranges::unique(breaks_).begin(), breaks_.end());
  }

  void slide(const Frame& frame, const Offsets& pixel, int64_t count, WindowRun::Tap* inside) const {
    size_t found = 0;
    for (const Offsets& tap : taps_) {
      if (is_inside(pixel, tap)) inside[found++] = {pixel[lhs_tensor] + tap[lhs_tensor], tap[rhs_tensor]};
    }
    const EpilogueHead head = epilogue_.head(frame, pixel, pixels_);
    kernel_({address(frame, lhs_tensor, {}),
             pixels_.strides[lhs_tensor],
             {inside, found},
             address(frame, rhs_tensor, pixel),
             address(frame, result_tensor, pixel),
             pixels_.strides[result_tensor],
             count,
             channels_.size,
             &head});
  }

  WindowKernel kernel_;
  Loop channels_;
  BudgetedVector<Offsets> taps_;
  bool multiplies_;
  Nest lines_;
  Loop pixels_;
  std::vector<int64_t> breaks_;
};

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

Step window_step(const Contraction& contraction, ScalarOp op) {
  return make_step<WindowTask, Cut::bands>(op == ScalarOp::mul ? "depthwise" : "pool", contraction.places, contraction,
                                           op);
}

Step depthwise_3x3_step(const Contraction& contraction, const ir::Window& down, const ir::Window& across) {
  return make_step<DepthwiseTask, Cut::bands>("depthwise 3x3", contraction.places, contraction, down, across);
}

}  // namespace weft::cpu
