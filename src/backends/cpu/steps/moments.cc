#include <algorithm>
#include <cmath>

#include "backends/cpu/steps/rows.h"

namespace weft::cpu {
namespace {

// The input is seen as matrices whose columns lie side by side, and a group is the few columns that share a result:
//
//   channels first      one column                       channels last      a group for each channel
//   group normalisation, channels last                   a group for each of its groups
class MomentsTask final : public Task {
 public:
  MomentsTask(const Binder& binder, std::span<const Place> places)
      : kernels_(binder.kernels),
        result_(binder.origin(places[0])),
        input_(binder.origin(places[1])),
        moment_stride_(binder.size(places[0].axes.back().stride)) {
    Nest nest = merged(binder.nest(places, order_of(places[1])));
    const auto is_kept = [](const Loop& loop) { return loop.strides[0] != 0; };
    if (nest.size() > 2 && !is_kept(nest.back()) && nest.back().strides[1] == 1 && nest.back().size <= max_width &&
        nest.back().size > 0 && !is_kept(nest.end()[-3]))
      group_width_ = take_innermost(nest).size;
    if (!nest.empty() && is_kept(nest.back()) && nest.back().strides[1] == group_width_) groups_ = take_innermost(nest);
    for (const Loop& loop : nest) (is_kept(loop) ? matrices_ : lines_).push_back(loop);
    rows_ = take_innermost(lines_);

    const int64_t width = groups_.size * group_width_;
    if (width > 1 && width < least_width && rows_.strides[1] == width)
      fold_ = round_up(divide_up(least_width, width), 8);
    parts_ = std::max(divide_up(groups_.size, max_width / group_width_),
                      std::min({width / least_width, groups_.size, int64_t{binder.threads}}));
  }

  size_t scratch_bytes() const override { return sizeof(Totals); }

  void run(const Frame& frame) override {
    const double cycles = terms() * static_cast<double>(groups_.size) / static_cast<double>(8 * parts_);
    frame.share(iterations(matrices_) * parts_, cycles, [&](int64_t begin, int64_t end, std::byte* scratch) {
      const auto measure_at = [&](const Offsets& corner, int64_t groups) {
        measure(frame.address<float>(input_) + corner[1], groups, frame.address<float>(result_) + corner[0],
                *reinterpret_cast<Totals*>(scratch));
      };
      for (int64_t item = begin; item < end; ++item) {
        if (parts_ == 1) {  // Spares short rows the divisions.
          measure_at(offsets_at(matrices_, item), groups_.size);
          continue;
        }
        const int64_t first = groups_.size * (item % parts_) / parts_;
        measure_at(advanced(offsets_at(matrices_, item / parts_), groups_.strides, first),
                   groups_.size * (item % parts_ + 1) / parts_ - first);
      }
    });
  }

 private:
  static constexpr int64_t least_width = 32;  // Narrower rows are taken several at a time, as one.
  static constexpr int64_t max_width = 512;

  struct Totals {
    std::array<float, max_width> pivots, sums, squares;
    std::array<double, max_width> all_sums, all_squares;
  };

  double terms() const { return static_cast<double>(iterations(lines_) * rows_.size * group_width_); }

  void write(float* moments, float pivot, const Deviations& deviations) const {
    moments[0] = pivot;
    moments[moment_stride_] = static_cast<float>(deviations.mean);
    moments[2 * moment_stride_] = static_cast<float>(deviations.variance());
  }

  // A pivot starts as 0, and moves to the mean for another pass if it was too far from that.
  void measure(const float* input, int64_t groups, float* result, Totals& totals) const {
    const int64_t width = groups * group_width_;
    int pass = 1;
    float first_pivot = 0;
    // Most often, one pass over one row is all.
    if (width == 1 && lines_.empty() && rows_.strides[1] == 1) {
      const Deviations deviations = kernels_.row_moments(input, rows_.size, 0, 1 / terms());
      if (deviations.are_centred()) return write(result, 0, deviations);
      first_pivot = static_cast<float>(deviations.mean);
      ++pass;
    }
    std::fill_n(totals.pivots.begin(), width * fold_, first_pivot);
    for (int moved = 1; moved > 0; ++pass) {
      add_up(input, width, totals);
      moved = 0;
      for (int64_t group = 0; group < groups; ++group) {
        const auto for_each_column = [&](const auto& visit) {
          for (int64_t start = group * group_width_; start < width * fold_; start += width) {
            for (int64_t column = start; column < start + group_width_; ++column) visit(column);
          }
        };
        Deviations deviations;
        for_each_column([&](int64_t column) {
          deviations.mean += totals.all_sums[column];
          deviations.mean_square += totals.all_squares[column];
        });
        deviations = {deviations.mean / terms(), deviations.mean_square / terms()};
        const float pivot = totals.pivots[group * group_width_];
        write(result + group * groups_.strides[0], pivot, deviations);
        if (pass == Deviations::max_passes || deviations.are_centred()) continue;
        for_each_column([&](int64_t column) { totals.pivots[column] = static_cast<float>(pivot + deviations.mean); });
        ++moved;
      }
    }
  }

  // Short stretches are summed in float32 and their totals in double, so the error does not grow with the length.
  void add_up(const float* input, int64_t width, Totals& totals) const {
    constexpr int64_t stretch = 128;
    std::fill_n(totals.all_sums.begin(), width * fold_, 0);
    std::fill_n(totals.all_squares.begin(), width * fold_, 0);
    const int64_t stride = rows_.strides[1] * fold_;
    const auto add = [&](const float* first, int64_t rows, int64_t columns) {
      kernels_.column_moments(
          {first, stride, rows, columns, totals.pivots.data(), totals.sums.data(), totals.squares.data()});
      for (int64_t column = 0; column < columns; ++column) {
        totals.all_sums[column] += totals.sums[column];
        totals.all_squares[column] += totals.squares[column];
      }
    };
    const int64_t rows = rows_.size / fold_;
    for (int64_t line = 0; line < iterations(lines_); ++line) {
      const float* first = input + offset_at(lines_, line, 1);
      if (width == 1 && stride == 1) {
        const Deviations sums = kernels_.row_moments(first, rows, totals.pivots[0], 1);
        totals.all_sums[0] += sums.mean;
        totals.all_squares[0] += sums.mean_square;
        continue;
      }
      for (int64_t row = 0; row < rows; row += stretch)
        add(first + row * stride, std::min(stretch, rows - row), width * fold_);
      add(first + rows * stride, 1, rows_.size % fold_ * width);
    }
  }

  const Kernels& kernels_;
  Origin result_;
  Origin input_;
  int64_t moment_stride_;
  Nest matrices_;
  Nest lines_;  // Each has some rows of every matrix.
  Loop rows_;
  Loop groups_;
  int64_t group_width_ = 1;
  int64_t fold_ = 1;   // The rows that are taken as one.
  int64_t parts_ = 1;  // Of the groups.
};

}  // namespace

Step moments_step(const Place& result, const Place& input) {
  return make_step<MomentsTask>("moments", {result, input});
}

}  // namespace weft::cpu
