#include "backends/cpu/steps/product.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/steps/panels.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// The part of a panel that is used for every row of a block before the next part. It stays in the second-level cache.
constexpr int64_t stretch_bytes = 256 << 10;
constexpr int64_t max_block_rows = 256;

// `nest` with the strides of the tensors for which keep(tensor) holds.
template <class Keep>
Nest only(Nest nest, const Keep& keep) {
  for (Loop& loop : nest) {
    for (int tensor = 0; tensor < max_nest_tensors; ++tensor) loop.strides[tensor] *= keep(tensor) ? 1 : 0;
  }
  return nest;
}

bool locates_image(int tensor) { return tensor == sum_image || tensor >= first_coordinate; }

class ProductTask final : public SumTask {
 public:
  ProductTask(const Binder& binder, std::span<const Place> places, const Sums& sums, bool is_packed)
      : SumTask(binder, sums), kernels_(binder.kernels), columns_(binder.nest(places, std::array{sums.column})[0]) {
    bind_rows(binder.nest(places, sums.outer), binder.nest(places, sums.rows));
    bind_taps(binder.nest(places, sums.reduced));
    bind_weights(merged(binder.nest(places.subspan(sum_weights, 1), sums.reduced)), is_packed);
    cut_into_stretches();
    divide_work(binder.threads);
  }

  size_t scratch_bytes() const override {
    return table_bytes() + (whole_panel_ ? length() * width_ * sizeof(float) : 0);
  }

  double operations() const override {
    return 2 * static_cast<double>(iterations(matrices_) * rows_.size * columns_.size) * static_cast<double>(length());
  }

  void run(const Frame& frame) override {
    const int64_t items = iterations(matrices_) * row_blocks_ * panel_groups_;
    // A product of few rows is bound by reading the weights.
    const double cycles =
        operations() / static_cast<double>(items) * (1.0 / 32 + 0.2 / static_cast<double>(rows_.size));
    frame.share(items, cycles, [&](int64_t begin, int64_t end, std::byte* scratch) {
      for (int64_t item = begin; item < end;) {
        const int64_t group = item % panel_groups_;
        const int64_t groups = std::min(panel_groups_ - group, end - item);
        multiply_block(frame, item / panel_groups_, panels_ * group / panel_groups_,
                       panels_ * (group + groups) / panel_groups_, scratch);
        item += groups;
      }
    });
  }

 private:
  // Some taps, or part of one.
  struct Stretch {
    int64_t first_tap;
    int64_t taps;
    int64_t start;
    int64_t depth;
  };

  int64_t length() const { return std::ssize(taps_) * depth_; }
  int64_t block_rows() const { return divide_up(rows_.size, row_blocks_); }
  size_t table_bytes() const { return round_up(taps_.size() * block_rows() * sizeof(float*), Memory::alignment); }

  // The rows of a matrix are the innermost loops along which the result and the addend have one stride.
  void bind_rows(Nest outer, Nest rows) {
    rows = merged(rows);
    Nest stored = merged(only(rows, [](int tensor) { return !locates_image(tensor); }));
    rows_ = take_innermost(stored);
    while (iterations(pixels_) < rows_.size) pixels_.insert(pixels_.begin(), take_innermost(rows));
    if (pixels_.empty()) pixels_.emplace_back();
    outer.insert(outer.end(), rows.begin(), rows.end());
    matrices_ = merged(outer);
  }

  void bind_taps(const Nest& reduced) {
    Nest taps = merged(only(reduced, locates_image));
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
    panels_ = divide_up(columns_.size, width_);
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

  // Threads divide the larger operand, so that each reads less of it.
  void divide_work(int threads) {
    constexpr int64_t max_pointers = 4096;
    const int64_t most =
        std::clamp(max_pointers / std::max(std::ssize(taps_), int64_t{1}), int64_t{24}, max_block_rows);
    row_blocks_ = divide_up(rows_.size, most);
    if (threads == 1) return;
    const int64_t wanted = divide_up(int64_t{8} * threads, iterations(matrices_));
    if (rows_.size > columns_.size || panels_ < threads) {
      row_blocks_ = std::max(row_blocks_, std::min(wanted, rows_.size / 24));
    }
    if (row_blocks_ > 1) row_blocks_ = std::min(round_up(row_blocks_, threads), rows_.size);
    panel_groups_ = std::min(panels_, divide_up(2 * wanted, row_blocks_));
  }

  // table[tap * count + row] is where that tap of that row starts.
  void find_rows(const Frame& frame, const Offsets& matrix, int64_t first, int64_t count, const float** table) const {
    const float* image = address(frame, sum_image, {});
    const Loop& line = pixels_.back();
    for (int64_t row = 0; row < count;) {
      const int64_t pixels = std::min(count - row, line.size - (first + row) % line.size);
      const Offsets start = advanced(matrix, offsets_at(pixels_, first + row));
      for (size_t tap = 0; tap < taps_.size(); ++tap) {
        const float** pointers = table + tap * count + row;
        const auto is_padding = [&](int64_t pixel) {
          return !is_inside(advanced(start, line.strides, pixel), taps_[tap]);
        };
        // The pixels inside the image are one run.
        int64_t begin = 0;
        int64_t end = pixels;
        while (is_padded() && begin < end && is_padding(begin)) pointers[begin++] = zeros_.as<float>();
        while (is_padded() && begin < end && is_padding(end - 1)) pointers[--end] = zeros_.as<float>();
        const int64_t offset = start[sum_image] + taps_[tap][sum_image];
        for (int64_t pixel = begin; pixel < end; ++pixel)
          pointers[pixel] = image + (offset + pixel * line.strides[sum_image]);
      }
      row += pixels;
    }
  }

  void multiply_block(const Frame& frame, int64_t block, int64_t first_panel, int64_t end_panel,
                      std::byte* scratch) const {
    const int64_t first_row = rows_.size * (block % row_blocks_) / row_blocks_;
    const int64_t rows = rows_.size * (block % row_blocks_ + 1) / row_blocks_ - first_row;
    const Offsets matrix = offsets_at(matrices_, block / row_blocks_);
    auto* table = reinterpret_cast<const float**>(scratch);
    find_rows(frame, matrix, first_row, rows, table);
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const Offsets corner = advanced(advanced(matrix, rows_.strides, first_row), columns_.strides, panel * width_);
      const float* weights = address(frame, sum_weights, corner);
      if (whole_panel_ && last_panel_) {
        auto* packed = reinterpret_cast<float*>(scratch + table_bytes());
        (panel + 1 < panels_ ? *whole_panel_ : *last_panel_)(packed, weights);
        weights = packed;
      }
      multiply_panel(table, rows, weights, std::min(width_, columns_.size - panel * width_),
                     address(frame, sum_result, corner), finish_at(frame, corner, rows_.strides[sum_addend]));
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

  Nest matrices_;
  Loop rows_;    // In the result and the addend.
  Nest pixels_;  // The same rows in the image.
  Loop columns_;
  std::vector<Offsets> taps_;
  int64_t depth_ = 1;  // Contiguous elements in each tap.
  Memory zeros_;       // A tap of padding.

  int64_t width_ = 0;  // Of a panel.
  int64_t panels_ = 0;
  int64_t weights_stride_ = 0;
  bool prefetches_ = false;
  bool takes_dots_ = false;
  std::optional<Copier> whole_panel_;  // For weights that are packed as they are needed.
  std::optional<Copier> last_panel_;
  std::vector<Stretch> stretches_;

  int64_t row_blocks_ = 1;
  int64_t panel_groups_ = 1;
};

}  // namespace

Step product_step(const Sums& sums, bool is_packed) {
  return make_step<ProductTask>("product", sums.places, sums, is_packed);
}

}  // namespace weft::cpu
