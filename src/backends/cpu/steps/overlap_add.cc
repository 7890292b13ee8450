#include "backends/cpu/steps/overlap_add.h"

#include <algorithm>
#include <cstdlib>

#include "base/budget.h"

namespace weft::cpu {
namespace {

// A band of the result's rows is finished while it is in the cache. So threads share no sum, and the order of a sum's
// terms depends on the layout alone.
class OverlapAddTask final : public Task {
 public:
  OverlapAddTask(const Binder& binder, std::span<const Place> places, const ops::OverlapAdd& op)
      : kernel_(binder.kernels.overlap_add), result_(binder.origin(places[0])), terms_(binder.origin(places[1])) {
    const int outer = op.outer_rank(places[1].rank());
    const int rank = static_cast<int>(op.axes.size());
    for (int index = 0; index < rank; ++index) {
      const auto walk = [&](int axis, int64_t step) {
        return Walk{binder.size(places[1].axes[axis].size), binder.size(places[1].axes[axis].stride), step};
      };
      axes_.push_back({binder.size(places[0].axes[outer + index].size), op.axes[index].before,
                       walk(outer + index, op.axes[index].dilation),
                       walk(outer + rank + index, op.axes[index].stride)});
    }
    Order others = overlap_add_order(places[1], op);
    const int64_t channels = others.back() < outer ? binder.size(places[0].axes[others.back()].size) : 1;
    if (others.back() < outer) others.pop_back();
    others.resize(others.size() - rank);
    images_ = merged(binder.nest(places, others));

    row_length_ = axes_.back().size * channels;
    cut_row(axes_.back(), channels);
    axes_.pop_back();
    for (const Axis& axis : axes_)
      cycles_ *= static_cast<double>(axis.taps.count * axis.positions.count) / static_cast<double>(axis.size);
    if (!axes_.empty()) {
      down_ = axes_.back();
      axes_.pop_back();
    }
    for (const Axis& axis : axes_) planes_ *= axis.size;
    overlaps_.terms_layer_stride = down_.positions.stride;
    overlaps_.sums_layer_stride = down_.positions.step * row_length_;
    constexpr int64_t cached_sums = 4096;
    band_rows_ = std::min(std::max(cached_sums / row_length_, 6 * down_.positions.step), down_.size);
    cycles_ = (cycles_ + static_cast<double>(row_length_) / 8) * static_cast<double>(band_rows_);
  }

  void run(const Frame& frame) override {
    const int64_t bands = divide_up(down_.size, band_rows_);
    frame.share(iterations(images_) * planes_ * bands, cycles_, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t image = item / bands / planes_;
        const int64_t plane = item / bands % planes_;
        const int64_t top = item % bands * band_rows_;
        const Band band{
            frame.address<float>(result_) + offset_at(images_, image, 0) + (plane * down_.size + top) * row_length_,
            top, std::min(band_rows_, down_.size - top)};
        std::fill_n(band.sums, band.rows * row_length_, 0.0F);
        add_planes(frame.address<float>(terms_) + offset_at(images_, image, 1), band, plane, axes_.size());
      }
    });
  }

 private:
  // Over the taps of an axis, or over its positions.
  struct Walk {
    int64_t count = 1;
    int64_t stride = 0;  // In the terms.
    int64_t step = 1;    // In pixels.

    // The first and the end of those that land, from `start`, on the pixels from 0 to `size`.
    std::pair<int64_t, int64_t> inside(int64_t start, int64_t size) const {
      return {divide_up(std::max(-start, int64_t{0}), step),
              std::min(divide_up(std::max(size - start, int64_t{0}), step), count)};
    }
  };
  struct Axis {
    int64_t size = 1;
    int64_t before = 0;
    Walk taps{};
    Walk positions{};
  };
  struct Band {
    float* sums;
    int64_t top;
    int64_t rows;
  };

  // The inner loop takes whichever of taps and positions lie closer together in the terms.
  void cut_row(const Axis& axis, int64_t channels) {
    const bool are_taps_inner = axis.positions.count == 1 ||
                                (axis.taps.count > 1 && std::abs(axis.taps.stride) < std::abs(axis.positions.stride));
    const Walk inner = are_taps_inner ? axis.taps : axis.positions;
    const Walk outer = are_taps_inner ? axis.positions : axis.taps;
    // Or else a piece's rows run along the inner loop, and its columns are the channels.
    const bool is_one_run = channels == 1 || (inner.stride == channels && inner.step == 1);
    const Walk& down = is_one_run ? outer : inner;
    overlaps_.terms = {nullptr, down.stride, channels == 1 ? inner.stride : 1};
    overlaps_.sums = {nullptr, down.step * channels, channels == 1 ? inner.step : 1};
    bool was_whole = false;
    for (int64_t at = 0; at < outer.count; ++at) {
      const int64_t pixel = at * outer.step - axis.before;
      const auto [first, end] = inner.inside(pixel, axis.size);
      const int64_t count = end - first;
      const bool is_whole = is_one_run && count > 0 && count == inner.count;
      if (std::exchange(was_whole, is_whole) && is_whole) {
        ++pieces_.back().rows;
      } else if (count > 0) {
        pieces_.push_back({at * outer.stride + first * inner.stride, (pixel + first * inner.step) * channels,
                           is_one_run ? 1 : count, is_one_run ? count * channels : channels});
      }
    }
    overlaps_.pieces = pieces_;
    cycles_ = static_cast<double>(outer.count * (inner.count * channels + 16)) / 4;
  }

  void add_plane(const float* terms, const Band& band) const {
    Overlaps overlaps = overlaps_;
    for (int64_t tap = 0; tap < down_.taps.count; ++tap) {
      const int64_t row = tap * down_.taps.step - down_.before - band.top;
      const auto [first, end] = down_.positions.inside(row, band.rows);
      if (first >= end) continue;
      overlaps.terms.data = terms + tap * down_.taps.stride + first * down_.positions.stride;
      overlaps.sums.data = band.sums + (row + first * down_.positions.step) * row_length_;
      overlaps.layers = end - first;
      kernel_(overlaps);
    }
  }

  // Adds each plane of terms that the first `count` axes lead to that plane of the result.
  void add_planes(const float* terms, const Band& band, int64_t plane, size_t count) const {
    if (count == 0) return add_plane(terms, band);
    const auto& [size, before, taps, positions] = axes_[count - 1];
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const auto [at, end] = positions.inside(tap * taps.step - before - plane % size, 1);
      if (at < end) add_planes(terms + tap * taps.stride + at * positions.stride, band, plane / size, count - 1);
    }
  }

  void (*kernel_)(const Overlaps&);
  Origin result_;
  Origin terms_;
  Nest images_;
  std::vector<Axis> axes_;  // All but the last two.
  Axis down_;               // From row to row.
  int64_t planes_ = 1;      // Of an image.
  int64_t band_rows_ = 1;
  int64_t row_length_ = 0;
  BudgetedVector<Overlaps::Piece> pieces_;
  Overlaps overlaps_{};
  double cycles_ = 0;  // Of a band.
};

}  // namespace

Order overlap_add_order(const Place& terms, const ops::OverlapAdd& op) {
  const int outer = op.outer_rank(terms.rank());
  Order order = order_of(terms);
  std::erase_if(order, [&](int axis) { return axis >= outer; });
  const auto channel = std::ranges::find_if(order, [&](int axis) { return same(terms.axes[axis].stride, 1); });
  const Order inner = channel != order.end() ? Order{*channel} : Order();
  for (int index = 0; index < std::ssize(op.axes); ++index) order.push_back(outer + index);
  return plan::with_innermost(order, inner);
}

Step overlap_add_step(const Place& result, const Place& terms, const ops::OverlapAdd& op) {
  return make_step<OverlapAddTask>("overlap-add", {result, terms}, op);
}

}  // namespace weft::cpu
