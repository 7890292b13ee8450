#include "backends/cpu/steps/window.h"

#include <algorithm>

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

}  // namespace

Step window_step(const Contraction& contraction, ScalarOp op) {
  return make_step<WindowTask, Cut::bands>(op == ScalarOp::mul ? "depthwise" : "pool", contraction.places, contraction,
                                           op);
}

}  // namespace weft::cpu
