#include "backends/cpu/steps/coded_product.h"

#include <algorithm>

#include "backends/cpu/steps/panel_task.h"
#include "backends/cpu/steps/panels.h"

namespace weft::cpu {
namespace {

class CodedProductTask final : public PanelTask {
 public:
  CodedProductTask(const Binder& binder, std::span<const Place> places, const Sums& sums, const Coding& coding)
      : PanelTask(binder, sums.places, sums),
        kernels_(binder.kernels),
        coding_(coding),
        codes_(binder.origin(places[sum_weights])),
        scales_(binder.origin(places[places.size() - 2])),
        zeros_(binder.origin(places.back())) {
    taps_.emplace_back();
    depth_ = iterations(binder.nest(sums.places, sums.reduced));
    width_ = panel_width(kernels_, columns_.size);
    divide_work(binder.threads);
  }

  size_t scratch_bytes() const override {
    return table_bytes() + sizeof(float) * (takes_single_rows() ? rows_.size * prepared_length() : stretch * width_);
  }

 private:
  static constexpr int64_t stretch = 512;  // Rows of a panel that are widened at once.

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

  void multiply(const Frame& frame, const Part& part, std::byte* scratch) const override {
    auto* table = reinterpret_cast<const float**>(scratch);
    auto* buffer = reinterpret_cast<float*>(scratch + table_bytes());
    find_rows<float>(address(frame, sum_image, {}), nullptr, part, table);
    for (int64_t row = 0; takes_single_rows() && row < part.rows; ++row) {
      kernels_.coded(coding_.bits, 1)
          .prepare_row(panel_at(frame, 0), table[row], depth_, buffer + row * prepared_length());
    }
    const Offsets first = advanced(part.offsets, rows_.strides, part.first_row);
    for (int64_t number = part.first_panel; number < part.end_panel; ++number) {
      const Offsets corner = advanced(first, columns_.strides, number * width_);
      Tile tile{.a = table,
                .tap_stride = part.rows,
                .a_offset = 0,
                .taps = 1,
                .depth = depth_,
                .b = buffer,
                .b_stride = width_,
                .c = address(frame, sum_result, corner),
                .c_stride = rows_.strides[sum_result],
                .columns = std::min(width_, columns_.size - number * width_)};
      const Finish finish = finish_at(frame, corner, rows_.strides[sum_addend]);
      const CodedKernels coded =
          kernels_.coded(coding_.bits, static_cast<int>(divide_up(tile.columns, kernels_.lanes)));
      takes_single_rows() ? multiply_rows(coded, panel_at(frame, number), part.rows, tile, finish)
                          : multiply_tiles(coded, panel_at(frame, number), part.rows, tile, finish, buffer);
    }
  }

  // The prepared rows stand where the tile's weights would.
  void multiply_rows(const CodedKernels& coded, const CodedPanel& panel, int64_t rows, Tile tile, Finish finish) const {
    tile.finish = &finish;
    for (int64_t row = 0; row < rows; ++row, tile.c += tile.c_stride) {
      coded.row(panel, tile.b + row * prepared_length(), tile);
      if (finish.addend != nullptr) finish.addend += finish.addend_stride;
    }
  }

  void multiply_tiles(const CodedKernels& coded, const CodedPanel& panel, int64_t rows, Tile tile, const Finish& finish,
                      float* widened) const {
    const TileRun tiles(kernels_, rows, tile.columns, false);
    for (; tile.a_offset < depth_; tile.a_offset += stretch, tile.resumes = true) {
      coded.widen(panel, tile.a_offset, std::min(stretch, panel.depth - tile.a_offset), widened);
      tile.depth = std::min(stretch, depth_ - tile.a_offset);
      tiles.multiply(tile, tile.a_offset + stretch >= depth_ ? &finish : nullptr, false);
    }
  }

  const Kernels& kernels_;
  Coding coding_;
  Origin codes_;
  Origin scales_;
  Origin zeros_;
};

}  // namespace

Step coded_product_step(const Sums& sums, const Coding& coding, const Place& scales, const Place& zeros) {
  std::vector<Place> places = sums.places;
  places.insert(places.end(), {scales, zeros});
  const std::string_view name =
      coding.bits == 16 ? "f16 weights" : (coding.bits == 8 ? "int8 weights" : "int4 weights");
  return make_step<CodedProductTask>(name, std::move(places), sums, coding);
}

}  // namespace weft::cpu
