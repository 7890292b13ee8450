#include <algorithm>
#include <ranges>

#include "backends/cpu/steps/windows.h"
#include "base/arithmetic.h"

namespace weft::cpu {
namespace {

constexpr int64_t tile = WindowRun::tile_pixels;

class WindowTask final : public ContractionTask {
 public:
  WindowTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction, ScalarOp op)
      : ContractionTask(binder, places, contraction),
        channels_(binder.nest(places, std::array{contraction.column})[0]),
        multiplies_(op == ScalarOp::mul) {
    Nest rows = merged(binder.nest(places, contraction.rows));
    column_ = pixels_ = take_innermost(rows);
    lines_ = binder.nest(places, contraction.outer);
    lines_.insert(lines_.end(), rows.begin(), rows.end());
    const Nest window = binder.nest(places, contraction.reduced);
    if (const DataType type = places[result_tensor].type; type == float32) {
      cut_into_segments(window);
      kernel_ = binder.kernels.window(op, taps_, stride_);
    } else {
      segments_ = list_offsets(window);
      kernel_ = binder.kernels.max_pool_bytes(type);
    }
    find_interior();
  }

  size_t scratch_bytes() const override {
    return std::max(segments_.size() * sizeof(WindowRun::Segment), epilogue_.scratch_bytes());
  }
  double operations() const override {
    return multiplies_ ? 2 * pixel_terms() * static_cast<double>(pixels_.size * iterations(lines_)) : 0;
  }

  // An item is a piece of a line, which is still in the first-level cache when the epilogue's tail comes to it.
  void run(const Frame& frame) override {
    constexpr int64_t cached_floats = 4096;
    const int64_t length = std::min(round_up(divide_up(cached_floats, channels_.size), tile), pixels_.size);
    const int64_t pieces = divide_up(pixels_.size, length);
    frame.share_sums(iterations(lines_) * pieces, pixel_terms() * static_cast<double>(length) / 8,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t item = begin; item < end; ++item) {
                         const int64_t first = item % pieces * length;
                         slide(frame, offsets_at(lines_, item / pieces), first, std::min(first + length, pixels_.size),
                               scratch);
                       }
                     });
  }

 private:
  double pixel_terms() const { return static_cast<double>(channels_.size * taps_ * std::ssize(segments_)); }

  // Whether a step to the next pixel is `stride` steps along `taps`.
  bool slides_along(const Loop& taps, int stride) const {
    const auto agrees = [&](int tensor) { return pixels_.strides[tensor] == stride * taps.strides[tensor]; };
    return agrees(lhs_tensor) && std::ranges::all_of(std::views::iota(int{first_coordinate}, max_nest_tensors), agrees);
  }

  // Neighbouring pixels then share the columns that they load.
  void cut_into_segments(Nest window) {
    for (Loop& loop : window) {
      const int stride = slides_along(loop, 1) ? 1 : 2;
      const auto divides = [&](int taps) { return loop.size % taps == 0 && (multiplies_ || taps == 3); };
      const auto* taps = std::ranges::find_if(WindowRun::segment_taps, divides);
      if (taps == WindowRun::segment_taps.end() || !slides_along(loop, stride)) continue;
      taps_ = *taps;
      stride_ = stride;
      column_ = loop;
      loop = {loop.size / taps_, advanced({}, loop.strides, taps_)};
      break;
    }
    segments_ = list_offsets(window);
  }

  // The pixels of a line whose windows cross no edge along it.
  void find_interior() {
    interior_end_ = pixels_.size;
    for (size_t axis = 0; axis < edges().size() && !segments_.empty(); ++axis) {
      const size_t coordinate = first_coordinate + axis;
      const int64_t step = pixels_.strides[coordinate];
      if (step == 0) continue;
      const auto [start, extent] = edges()[axis];
      const int64_t reach = segments_.back()[coordinate] + (taps_ - 1) * column_.strides[coordinate];
      interior_begin_ = divide_up(std::max(-start, int64_t{0}), step);
      interior_end_ = divide_up(std::max(static_cast<int64_t>(extent) - start - reach, int64_t{0}), step);
    }
  }

  // A bit for each of the `count` columns from `segment` on that lies inside the image.
  uint32_t columns_inside(const Offsets& pixel, const Offsets& segment, int64_t count) const {
    int64_t begin = 0;
    for (size_t axis = 0; axis < edges().size(); ++axis) {
      const size_t coordinate = first_coordinate + axis;
      const int64_t at = edges()[axis].start + pixel[coordinate] + segment[coordinate];
      const int64_t step = column_.strides[coordinate];
      const auto columns_before = [&](int64_t edge) {
        if (at >= edge) return int64_t{0};
        return at + (count - 1) * step < edge ? count : (step == 1 ? edge - at : divide_up(edge - at, step));
      };
      begin = std::max(begin, columns_before(0));
      count = columns_before(static_cast<int64_t>(edges()[axis].extent));
    }
    return begin < count ? (1U << count) - (1U << begin) : 0;
  }

  void slide(const Frame& frame, const Offsets& line, int64_t first, int64_t end, std::byte* scratch) const {
    auto* inside = reinterpret_cast<WindowRun::Segment*>(scratch);
    for (int64_t left = first, count = 0; left < end; left += count) {
      const int64_t interior = left >= interior_begin_ ? (std::min(interior_end_, end) - left) / tile * tile : 0;
      count = interior > 0 ? interior : std::min(tile, end - left);
      const Offsets pixel = advanced(line, pixels_.strides, left);
      size_t found = 0;
      for (const Offsets& segment : segments_) {
        const uint32_t columns = columns_inside(pixel, segment, (std::min(count, tile) - 1) * stride_ + taps_);
        if (columns != 0) inside[found++] = {pixel[lhs_tensor] + segment[lhs_tensor], segment[rhs_tensor], columns};
      }
      kernel_({.input = address<void>(frame, lhs_tensor, {}),
               .input_stride = column_.strides[lhs_tensor],
               .segments = {inside, found},
               .weights = address(frame, rhs_tensor, pixel),
               .weight_stride = column_.strides[rhs_tensor],
               .output = address<void>(frame, result_tensor, pixel),
               .output_stride = pixels_.strides[result_tensor],
               .pixels = count,
               .channels = channels_.size,
               .head = epilogue_.head(frame, pixel, pixels_)});
    }
    if (epilogue_.plan().tail)
      apply_tail(frame, advanced(line, pixels_.strides, first), {end - first, pixels_.strides}, channels_, scratch);
  }

  Loop channels_;
  bool multiplies_;
  Nest lines_;
  Loop pixels_;
  BudgetedVector<Offsets> segments_;  // The first tap of each.
  int taps_ = 1;                      // Of each segment.
  int stride_ = 1;                    // The columns from one pixel to the next.
  Loop column_;                       // Whose strides lead from one column to the next.
  int64_t interior_begin_ = 0;
  int64_t interior_end_ = 0;
  WindowKernel kernel_ = nullptr;
};

}  // namespace

Step window_step(const Contraction& contraction, ScalarOp op) {
  return make_step<WindowTask, Cut::bands>(op == ScalarOp::mul ? "depthwise" : "pool", contraction.places, contraction,
                                           op);
}

}  // namespace weft::cpu
