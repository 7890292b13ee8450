#include "backends/cpu/steps/window.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

class WindowTask final : public SumTask {
 public:
  WindowTask(const Binder& binder, std::span<const Place> places, const Sums& sums, ScalarOp op)
      : SumTask(binder, places, sums),
        kernel_(op == ScalarOp::mul ? binder.kernels.depthwise : binder.kernels.pool(op)),
        channels_(binder.size(places[sum_lhs].axes[sums.column].size)),
        taps_(list_offsets(binder.nest(places, sums.reduced))),
        multiplies_(op == ScalarOp::mul) {
    Nest rows = merged(binder.nest(places, sums.rows));
    pixels_ = take_innermost(rows);
    lines_ = binder.nest(places, sums.outer);
    lines_.insert(lines_.end(), rows.begin(), rows.end());
    find_breaks();
  }

  size_t scratch_bytes() const override { return taps_.size() * sizeof(WindowRun::Tap); }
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
      }
    });
  }

 private:
  double line_terms() const {
    return static_cast<double>(pixels_.size * channels_) * static_cast<double>(taps_.size());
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
      if (is_inside(pixel, tap)) inside[found++] = {pixel[sum_lhs] + tap[sum_lhs], tap[sum_rhs]};
    }
    const Finish finish = finish_at(frame, pixel, pixels_.strides[sum_addend]);
    kernel_({address(frame, sum_lhs, {}),
             pixels_.strides[sum_lhs],
             {inside, found},
             address(frame, sum_rhs, pixel),
             address(frame, sum_result, pixel),
             pixels_.strides[sum_result],
             count,
             channels_,
             &finish});
  }

  WindowKernel kernel_;
  int64_t channels_;
  BudgetedVector<Offsets> taps_;
  bool multiplies_;
  Nest lines_;
  Loop pixels_;
  std::vector<int64_t> breaks_;
};

}  // namespace

Step window_step(const Sums& sums, ScalarOp op) {
  return make_step<WindowTask, Cut::bands>(op == ScalarOp::mul ? "depthwise" : "pool", sums.places, sums, op);
}

}  // namespace weft::cpu
