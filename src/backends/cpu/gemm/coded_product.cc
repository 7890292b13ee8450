#include "backends/cpu/gemm/coded_product.h"

#include <algorithm>

#include "backends/cpu/gemm/packing.h"
#include "backends/cpu/gemm/panel_task.h"

namespace weft::cpu {
namespace {

class CodedProductTask final : public PanelTask {
 public:
  CodedProductTask(const Binder& binder, std::span<const Place> places, const Contraction& sums, const Coding& coding,
                   Splitting splitting)
      : PanelTask(binder, sums.places, sums),
        kernels_(binder.kernels),
        coding_(coding),
        codes_(binder.origin(places[rhs_tensor])),
        scales_(binder.origin(places[places.size() - 2])),
        zeros_(binder.origin(places.back())) {
    taps_.emplace_back();
    depth_ = iterations(binder.nest(sums.places, sums.reduced));
    width_ = panel_width(kernels_, columns_.size);
    if (kernels_.matrix_unit != nullptr) {
      split_ =
          SplitProduct::plan(*kernels_.matrix_unit, splitting, {uncut_rows(binder, sums), columns_.size, 1, depth_});
    }
    divide_work(binder.threads, split_.has_value());
    if (split_) split_->reserve(block_rows(), width_, std::min(stretch, depth_));
  }

  Arithmetic arithmetic() const override { return {float32, split_ ? split_->parts() : 0}; }
  size_t scratch_bytes() const override {
    if (split_) return table_bytes() + 2 * sizeof(float) * stretch * width_ + split_->scratch_bytes();
    return table_bytes() + sizeof(float) * (takes_single_rows() ? rows_.size * prepared_length() : stretch * width_);
  }

 private:
  static constexpr int64_t stretch = SplitProduct::most_terms;  // Rows of a panel that are widened at once.

  bool takes_single_rows() const { return rows_.size <= 3; }
  int64_t coded_depth() const { return coding_.blocks * coding_.block; }
  int64_t prepared_length() const { return coded_depth() + coding_.blocks; }

  CodedPanel panel_at(const Frame& frame, int64_t panel) const {
    const auto parameters = [&](const Origin& origin) {
      const float* first = frame.address<float>(origin);
      return first != nullptr ? first + panel * coding_.blocks * width_ : nullptr;
    };
    return {frame.address(codes_) + panel * coded_depth() * width_ * coding_.bits / 8,
            parameters(scales_),
            parameters(zeros_),
            coding_.zero,
            width_,
            coding_.block,
            coded_depth()};
  }

  // For the whole depth. Its weights are yet to be widened into `buffer`.
  Tile tile_at(const Frame& frame, const Part& part, int64_t panel, const float* const* table, const float* buffer,
               EpilogueHead& finish) const {
    const Offsets corner =
        advanced(advanced(part.offsets, rows_.strides, part.first_row), columns_.strides, panel * width_);
    finish = finish_at(frame, corner, rows_.strides[sum_addend]);
    return {.a = table,
            .tap_stride = part.rows,
            .a_offset = 0,
            .taps = 1,
            .depth = depth_,
            .b = buffer,
            .b_stride = width_,
            .c = address(frame, result_tensor, corner),
            .c_stride = rows_.strides[result_tensor],
            .columns = std::min(width_, columns_.size - panel * width_),
            .finish = &finish};
  }

  CodedKernels kernels_for(const Tile& tile) const {
    return kernels_.coded(coding_.bits, static_cast<int>(divide_up(tile.columns, kernels_.lanes)));
  }

  // The stretch of a tile from `start` on.
  Tile widened(const CodedPanel& panel, Tile tile, int64_t start, float* buffer) const {
    kernels_for(tile).widen(panel, start, std::min(stretch, panel.depth - start), buffer);
    tile.a_offset = start;
    tile.depth = std::min(stretch, depth_ - start);
    tile.resumes = start > 0;
    if (start + stretch < depth_) tile.finish = nullptr;
    return tile;
  }

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* table = reinterpret_cast<const float**>(scratch);
    auto* buffer = reinterpret_cast<float*>(scratch + table_bytes());
    find_rows<float>(address(frame, lhs_tensor, {}), nullptr, part, table);
    if (split_) return multiply_split(*split_, frame, part, table, buffer);
    if (takes_single_rows()) return multiply_rows(frame, part, table, buffer);
    for (int64_t panel = part.first_panel; panel < part.end_panel; ++panel) {
      EpilogueHead finish;
      const Tile whole = tile_at(frame, part, panel, table, buffer, finish);
      const TileRun tiles(kernels_, part.rows, whole.columns, false);
      for (int64_t start = 0; start < depth_; start += stretch) {
        const Tile tile = widened(panel_at(frame, panel), whole, start, buffer);
        tiles.multiply(tile, tile.finish, false);
      }
    }
  }

  void multiply_rows(const Frame& frame, const Part& part, const float* const* table, float* prepared) const {
    for (int64_t row = 0; row < part.rows; ++row) {
      kernels_.coded(coding_.bits, 1)
          .prepare_row(panel_at(frame, 0), table[row], depth_, prepared + row * prepared_length());
    }
    for (int64_t panel = part.first_panel; panel < part.end_panel; ++panel) {
      EpilogueHead finish;
      Tile tile = tile_at(frame, part, panel, table, nullptr, finish);
      for (int64_t row = 0; row < part.rows; ++row, tile.c += tile.c_stride) {
        kernels_for(tile).row(panel_at(frame, panel), prepared + row * prepared_length(), tile);
        if (finish.residual != nullptr) finish.residual += finish.residual_stride;
      }
    }
  }

  // Two buffers take turns.
  void multiply_split(const SplitProduct& split, const Frame& frame, const Part& part, const float* const* table,
                      float* buffers) const {
    const int64_t panels = part.end_panel - part.first_panel;
    std::array<EpilogueHead, 2> finishes;
    const auto next = [&](int64_t number) {
      const int64_t panel = part.first_panel + number % panels;
      float* buffer = buffers + number % 2 * stretch * width_;
      const Tile whole = tile_at(frame, part, panel, table, buffer, finishes[number % 2]);
      return widened(panel_at(frame, panel), whole, number / panels * stretch, buffer);
    };
    split.multiply(part.rows, panels * divide_up(depth_, stretch), next,
                   reinterpret_cast<std::byte*>(buffers + 2 * stretch * width_));
  }

  const Kernels& kernels_;
  std::optional<SplitProduct> split_;
  Coding coding_;
  Origin codes_;
  Origin scales_;
  Origin zeros_;
};

}  // namespace

Step coded_product_step(const Contraction& sums, const Coding& coding, const Place& scales, const Place& zeros,
                        Splitting splitting) {
  std::vector<Place> places = sums.places;
  places.insert(places.end(), {scales, zeros});
  const std::string_view name =
      coding.bits == 16 ? "f16 weights" : (coding.bits == 8 ? "int8 weights" : "int4 weights");
  return make_step<CodedProductTask>(name, std::move(places), sums, coding, splitting);
}

}  // namespace weft::cpu
