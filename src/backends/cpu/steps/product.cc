#include "backends/cpu/steps/product.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/steps/panel_task.h"
#include "backends/cpu/steps/panels.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// The part of a panel that is used for every row of a block before the next part. It stays in the second-level cache.
constexpr int64_t stretch_bytes = 256 << 10;

class ProductTask final : public PanelTask {
 public:
  ProductTask(const Binder& binder, std::span<const Place> places, const Sums& sums, bool is_packed)
      : PanelTask(binder, sums.over(places)), kernels_(binder.kernels) {
    bind_taps(binder.nest(places, sums.reduced));
    bind_weights(merged(binder.nest(places.subspan(sum_weights, 1), sums.reduced)), is_packed);
    cut_into_stretches();
    divide_work(binder.threads);
  }

  size_t scratch_bytes() const override {
    return table_bytes() + (whole_panel_ ? length() * width_ * sizeof(float) : 0);
  }

 private:
  // Some taps, or part of one.
  struct Stretch {
    int64_t first_tap;
    int64_t taps;
    int64_t start;
    int64_t depth;
  };

  void bind_taps(const Nest& reduced) {
    Nest taps = merged(of_image(reduced));
    if (!taps.empty() && taps.back().strides == Offsets{0, 1}) depth_ = take_innermost(taps).size;
    taps_ = list_offsets(taps);
    if (is_padded()) zeros_ = Memory(depth_ * sizeof(float));
  }

  void bind_weights(const Nest& reduced, bool is_packed) {
    const int64_t column_stride = columns_.strides[sum_weights];
    const bool is_one_loop = reduced.size() == 1;
    width_ = panel_width(kernels_, columns_.size);
    weights_stride_ = width_;
    if (is_packed) {
      columns_.strides[sum_weights] = length();
      prefetches_ = true;
    } else if (is_one_loop && reduced[0].strides[0] == 1 && depth_ >= 8 &&
               (columns_.size <= few_columns || rows_.size <= 2)) {
      takes_dots_ = true;
      width_ = Kernels::dot_columns;
      weights_stride_ = column_stride;
    } else if (is_one_loop && column_stride == 1 && columns_.size % kernels_.lanes == 0 && rows_.size <= 16) {
      weights_stride_ = reduced[0].strides[0];  // Read where they lie.
    } else {
      whole_panel_ = panel_copier(kernels_, reduced, {width_, {column_stride}}, width_);
      last_panel_ = panel_copier(kernels_, reduced, {(columns_.size - 1) % width_ + 1, {column_stride}}, width_);
    }
  }

  void cut_into_stretches() {
    const int64_t taps = std::ssize(taps_);
    const int64_t most = stretch_bytes / (width_ * int64_t{sizeof(float)});
    if (takes_dots_ || length() <= most) {
      stretches_.push_back({0, taps, 0, depth_});
      return;
    }
    const int64_t tap_step = divide_up(taps, std::min(taps, divide_up(length(), most)));
    const int64_t depth_step = divide_up(depth_, divide_up(depth_, most));
    for (int64_t tap = 0; tap < taps; tap += tap_step) {
      for (int64_t start = 0; start < depth_; start += depth_step) {
        stretches_.push_back({tap, std::min(tap_step, taps - tap), start, std::min(depth_step, depth_ - start)});
      }
    }
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* table = reinterpret_cast<const float**>(scratch);
    find_rows<float>(address(frame, sum_image, {}), zeros_.as<float>(), part, table);
    const Offsets first = advanced(part.offsets, rows_.strides, part.first_row);
    for (int64_t panel = part.first_panel; panel < part.end_panel; ++panel) {
      const Offsets corner = advanced(first, columns_.strides, panel * width_);
      const int64_t columns = std::min(width_, columns_.size - panel * width_);
      const float* weights = address(frame, sum_weights, corner);
      if (whole_panel_ && last_panel_) {
        auto* packed = reinterpret_cast<float*>(scratch + table_bytes());
        (columns == width_ ? *whole_panel_ : *last_panel_)(packed, weights);
        weights = packed;
      }
      multiply_panel(table, part.rows, weights, columns, address(frame, sum_result, corner),
                     finish_at(frame, corner, rows_.strides[sum_addend]));
    }
  }

  void multiply_panel(const float* const* table, int64_t rows, const float* weights, int64_t columns, float* result,
                      const Finish& finish) const {
    const TileRun tiles(kernels_, rows, columns, takes_dots_);
    for (const Stretch& stretch : stretches_) {
      tiles.multiply({.a = table + stretch.first_tap * rows,
                      .tap_stride = rows,
                      .a_offset = stretch.start,
                      .taps = stretch.taps,
                      .depth = stretch.depth,
                      .b = weights + (stretch.first_tap * depth_ + stretch.start) * weights_stride_,
                      .b_stride = weights_stride_,
                      .c = result,
                      .c_stride = rows_.strides[sum_result],
                      .columns = columns,
                      .resumes = &stretch != &stretches_.front()},
                     &stretch == &stretches_.back() ? &finish : nullptr, prefetches_);
    }
  }

  const Kernels& kernels_;
  Memory zeros_;  // A tap of padding.
  int64_t weights_stride_ = 0;
  bool prefetches_ = false;
  bool takes_dots_ = false;
  std::optional<Copier> whole_panel_;  // For weights that are packed as they are needed.
  std::optional<Copier> last_panel_;
  std::vector<Stretch> stretches_;
};

}  // namespace

Step product_step(const Sums& sums, bool is_packed) {
  Step step = make_step<ProductTask>("product", sums.places, sums, is_packed);
  step.can_be_cut = !is_packed;
  return step;
}

}  // namespace weft::cpu
