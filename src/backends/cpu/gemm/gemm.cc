#include "backends/cpu/gemm/gemm.h"

#include <algorithm>
#include <optional>

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/gemm/panel_task.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// The part of a panel that is used for every row of a block before the next part. It stays in the second-level cache.
constexpr int64_t stretch_bytes = 256 << 10;

class GemmTask final : public PanelTask {
 public:
  GemmTask(const Binder& binder, std::span<const Place> places, const Contraction& sums, bool is_packed,
           Splitting splitting)
      : PanelTask(binder, places, sums), kernels_(binder.kernels), is_packed_(is_packed) {
    const int64_t rows = uncut_rows(binder, sums);
    bind_taps(binder.nest(places, sums.reduced));
    if (kernels_.matrix_unit != nullptr)
      split_ = SplitProduct::plan(*kernels_.matrix_unit, splitting, {rows, columns_.size, std::ssize(taps_), depth_});
    bind_weights(merged(binder.nest(places.subspan(rhs_tensor, 1), sums.reduced)), rows);
    cut_into_stretches();
    divide_work(binder.threads, split_.has_value());
    if (split_) split_->reserve(block_rows(), width_, stretches_[0].taps * stretches_[0].depth);
  }

  Arithmetic arithmetic() const override { return {float32, split_ ? split_->parts() : 0}; }
  size_t scratch_bytes() const override {
    return table_bytes() + (split_ ? split_->scratch_bytes() + 2 * copy_bytes() : copy_bytes());
  }

 private:
  // Some taps, or part of one.
  struct Stretch {
    int64_t first_tap;
    int64_t taps;
    int64_t start;
    int64_t depth;
  };

  size_t copy_bytes() const { return copy_panel_ ? round_up(length() * width_ * sizeof(float), Memory::alignment) : 0; }

  void bind_taps(const Nest& reduced) {
    Nest taps = merged(of_image(reduced));
    if (!taps.empty() && taps.back().strides == Offsets{0, 1}) depth_ = take_innermost(taps).size;
    taps_ = list_offsets(taps);
    if (is_padded()) zeros_ = Memory(depth_ * sizeof(float));
  }

  // Whether rows of the weights that lie this far apart are as good as a panel.
  bool suits_cache(int64_t stride) const { return stride == width_ || (length() <= 128 && stride % 32 == 16); }

  void bind_weights(const Nest& reduced, int64_t rows) {
    const int64_t column_stride = columns_.strides[rhs_tensor];
    const bool is_one_loop = reduced.size() == 1;
    width_ = panel_width(kernels_, columns_.size);
    weights_stride_ = width_;
    if (is_packed_) {
      columns_.strides[rhs_tensor] = length();
    } else if (is_one_loop && reduced[0].strides[0] == 1 && depth_ >= 8 &&
               (columns_.size <= few_columns || rows <= 2)) {
      takes_dots_ = true;
      split_.reset();
      width_ = Kernels::dot_columns;
      weights_stride_ = column_stride;
    } else if (is_one_loop && column_stride == 1 && columns_.size % kernels_.lanes == 0 &&
               (split_ || rows_.size <= 16 || suits_cache(reduced[0].strides[0]))) {
      weights_stride_ = reduced[0].strides[0];  // Read where they lie.
    } else {
      copy_panel_.emplace(kernels_, reduced, Loop{columns_.size, {column_stride}});
    }
  }

  void cut_into_stretches() {
    const int64_t taps = std::ssize(taps_);
    const int64_t most = split_ ? SplitProduct::most_terms : stretch_bytes / (width_ * int64_t{sizeof(float)});
    if (takes_dots_ || length() <= most) {
      stretches_.push_back({0, taps, 0, depth_});
      return;
    }
    const int64_t tap_step = divide_up(taps, std::min(taps, divide_up(length(), most)));
    const int64_t depth_step = round_up(divide_up(depth_, divide_up(depth_, most)), SplitProduct::terms_per_step);
    for (int64_t tap = 0; tap < taps; tap += tap_step) {
      for (int64_t start = 0; start < depth_; start += depth_step) {
        stretches_.push_back({tap, std::min(tap_step, taps - tap), start, std::min(depth_step, depth_ - start)});
      }
    }
  }

  // A panel's weights and its place in the result.
  struct Panel {
    const float* weights;
    int64_t columns;
    float* result;
    EpilogueHead finish;
  };

  Panel panel_at(const Frame& frame, const Part& part, int64_t number, std::byte* copy) const {
    const Offsets first = advanced(part.offsets, rows_.strides, part.first_row);
    const Offsets corner = advanced(first, columns_.strides, number * width_);
    Panel panel{address(frame, rhs_tensor, corner), std::min(width_, columns_.size - number * width_),
                address(frame, result_tensor, corner), finish_at(frame, corner, rows_.strides[sum_addend])};
    if (copy_panel_) {
      (*copy_panel_)(address(frame, rhs_tensor, first), number, copy);
      panel.weights = reinterpret_cast<const float*>(copy);
    }
    return panel;
  }

  Tile tile_at(const float* const* table, int64_t rows, const Panel& panel, const Stretch& stretch) const {
    return {.a = table + stretch.first_tap * rows,
            .tap_stride = rows,
            .a_offset = stretch.start,
            .taps = stretch.taps,
            .depth = stretch.depth,
            .b = panel.weights + (stretch.first_tap * depth_ + stretch.start) * weights_stride_,
            .b_stride = weights_stride_,
            .c = panel.result,
            .c_stride = rows_.strides[result_tensor],
            .columns = panel.columns,
            .resumes = &stretch != &stretches_.front(),
            .finish = &stretch == &stretches_.back() ? &panel.finish : nullptr};
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* table = reinterpret_cast<const float**>(scratch);
    find_rows<float>(address(frame, lhs_tensor, {}), zeros_.as<float>(), part, table);
    if (split_) return multiply_split(*split_, frame, part, table, scratch + table_bytes());
    for (int64_t number = multiply_one_row(frame, part, table); number < part.end_panel; ++number) {
      const Panel panel = panel_at(frame, part, number, scratch + table_bytes());
      const TileRun tiles(kernels_, part.rows, panel.columns, takes_dots_);
      for (const Stretch& stretch : stretches_) {
        const Tile tile = tile_at(table, part.rows, panel, stretch);
        tiles.multiply(tile, tile.finish, is_packed_);
      }
    }
  }

  // Takes whole panels several at a time, if there is only one row, and gives the first that is left.
  int64_t multiply_one_row(const Frame& frame, const Part& part, const float* const* table) const {
    int64_t number = part.first_panel;
    if (part.rows > 1 || !is_packed_ || width_ != int64_t{kernels_.panel_vectors} * kernels_.lanes) return number;
    for (; number + Kernels::streams <= std::min(part.end_panel, columns_.size / width_); number += Kernels::streams) {
      const Panel panel = panel_at(frame, part, number, nullptr);
      for (const Stretch& stretch : stretches_) {
        Tile tile = tile_at(table, 1, panel, stretch);
        tile.columns = Kernels::streams * width_;
        tile.panel_stride = length() * width_;
        kernels_.row_of_panels(tile);
      }
    }
    return number;
  }

  // All panels take a stretch of the rows while it is split, unless they would then have to be copied again.
  void multiply_split(const SplitProduct& split, const Frame& frame, const Part& part, const float* const* table,
                      std::byte* scratch) const {
    const int64_t panels = part.end_panel - part.first_panel;
    const int64_t stretches = std::ssize(stretches_);
    std::array<Panel, 2> in_use{};
    const auto next = [&](int64_t number) {
      const int64_t visit = copy_panel_ ? number / stretches : number;
      const int64_t stretch = copy_panel_ ? number % stretches : number / panels;
      Panel& panel = in_use[visit % 2];
      if (!copy_panel_ || stretch == 0) {
        panel = panel_at(frame, part, part.first_panel + visit % panels, scratch + visit % 2 * copy_bytes());
      }
      return tile_at(table, part.rows, panel, stretches_[stretch]);
    };
    split.multiply(part.rows, panels * stretches, next, scratch + 2 * copy_bytes());
  }

  const Kernels& kernels_;
  bool is_packed_;
  std::optional<SplitProduct> split_;
  Memory zeros_;  // A tap of padding.
  int64_t weights_stride_ = 0;
  bool takes_dots_ = false;
  std::optional<PanelCopier> copy_panel_;  // For weights that are packed as they are needed.
  std::vector<Stretch> stretches_;
};

}  // namespace

Step gemm_step(const Contraction& sums, bool is_packed, Splitting splitting) {
  Step step = make_step<GemmTask>("product", sums.places, sums, is_packed, splitting);
  step.cut = is_packed ? Cut::bands : Cut::rows;
  step.is_matrix_product = true;
  return step;
}

}  // namespace weft::cpu
