#include <algorithm>
#include <ranges>

#include "backends/cpu/steps/windows.h"
#include "base/arithmetic.h"
#include "base/vectors.h"

namespace weft::cpu {
namespace {

constexpr int64_t tile = WindowRun::tile_pixels;

class WindowTask final : public ContractionTask {
 public:
  WindowTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction, ScalarOp op,
             bool rotates)
      : ContractionTask(binder, places, contraction),
        channels_(binder.nest(places, std::array{contraction.column})[0]),
        multiplies_(op == ScalarOp::mul) {
    Nest rows = merged(binder.nest(places, contraction.rows));
    column_ = pixels_ = take_innermost(rows);
    lines_ = take_innermost(rows);
    images_ = joined(binder.nest(places, contraction.outer), rows);
    Nest window = binder.nest(places, contraction.reduced);
    if (rotates) turns_ = take_innermost(window);
    if (const DataType type = places[lhs_tensor].type; is_float(type)) {
      cut_into_segments(op, window);
      kernel_ = binder.kernels.window(op, type, taps_, stride_);
    } else {
      segments_ = list_offsets(window);
      kernel_ = binder.kernels.max_pool_bytes(type);
    }
    inner_pixels_ = interior_of(pixels_);
    inner_lines_ = interior_of(lines_);

    // The rows of the image under a block are in the first-level cache for each line after its first.
    constexpr int64_t line_floats = 1024;
    blocks_ = {images_, lines_, pixels_, 1, round_up(divide_up(line_floats, channels_.size), tile)};
    blocks_.block_rows =
        std::clamp(blocks_.count() / (binder.threads > 1 ? 2 * int64_t{binder.threads} : 1), int64_t{1}, int64_t{16});
    const std::optional<Epilogue::Tail>& tail = contraction.epilogue.tail;
    buffers_sums_ = tail && tail->type != float32;
    input_size_ = static_cast<int64_t>(element_size(places[lhs_tensor].type));
    sum_size_ = static_cast<int64_t>(element_size(tail ? float32 : places[result_tensor].type));
    scratch_.take<WindowRun::Segment>(std::ssize(segments_));
    sums_ = scratch_.take<float>(buffers_sums_ ? blocks_.block_rows * blocks_.block_columns * channels_.size : 0);
  }

  size_t scratch_bytes() const override { return scratch_.end + epilogue_.scratch_bytes(); }
  double operations() const override {
    return multiplies_ ? 2 * pixel_terms() * static_cast<double>(pixels_.size * lines_.size * iterations(images_)) : 0;
  }

  void run(const Frame& frame) override {
    frame.share_sums(blocks_.count(), pixel_terms() * static_cast<double>(blocks_[0].elements()) / 8,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t index = begin; index < end; ++index) slide(frame, index, scratch);
                     });
  }

 private:
  // Positions along a loop, from `begin` to before `end`.
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;

    // How many from `first` on lie in it, up to `limit`.
    int64_t length_from(int64_t first, int64_t limit) const {
      return first >= begin ? std::min(end, limit) - first : 0;
    }
  };

  double pixel_terms() const {
    return static_cast<double>(channels_.size * turns_.size * taps_ * std::ssize(segments_));
  }

  // Whether a step to the next pixel is `stride` steps along `taps`.
  bool slides_along(const Loop& taps, int stride) const {
    const auto agrees = [&](int tensor) { return pixels_.strides[tensor] == stride * taps.strides[tensor]; };
    return agrees(lhs_tensor) && std::ranges::all_of(std::views::iota(int{first_coordinate}, max_nest_tensors), agrees);
  }

  // Neighbouring pixels then share the columns that they load.
  void cut_into_segments(ScalarOp op, Nest window) {
    for (Loop& loop : window) {
      const int stride = slides_along(loop, 1) ? 1 : 2;
      const int taps = WindowRun::segment_taps(op, loop.size);
      if (taps == 1 || !slides_along(loop, stride)) continue;
      taps_ = taps;
      stride_ = stride;
      column_ = loop;
      loop = {loop.size / taps_, advanced({}, loop.strides, taps_)};
      break;
    }
    segments_ = list_offsets(window);
  }

  // Where the windows cross no edge along the loop.
  Range interior_of(const Loop& loop) const {
    Range range{0, loop.size};
    for (size_t axis = 0; axis < edges().size() && !segments_.empty(); ++axis) {
      const size_t coordinate = first_coordinate + axis;
      const int64_t step = loop.strides[coordinate];
      if (step == 0) continue;
      const auto [start, extent] = edges()[axis];
      const int64_t reach = segments_.back()[coordinate] + (taps_ - 1) * column_.strides[coordinate];
      range = {divide_up(std::max(-start, int64_t{0}), step),
               divide_up(std::max(static_cast<int64_t>(extent) - start - reach, int64_t{0}), step)};
    }
    return range;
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

  // Cuts a block into rectangles whose tiles have the same taps inside the image.
  void slide(const Frame& frame, int64_t index, std::byte* scratch) const {
    const Block block = blocks_[index];
    const int64_t across = divide_up(pixels_.size, blocks_.block_columns);
    const int64_t left = index % across * blocks_.block_columns;
    const int64_t top = index / across % divide_up(lines_.size, blocks_.block_rows) * blocks_.block_rows;
    for (int64_t row = 0, rows = 0; row < block.rows; row += rows) {
      rows = std::max(inner_lines_.length_from(top + row, top + block.rows), int64_t{1});
      for (int64_t column = 0, count = 0; column < block.columns; column += count) {
        const int64_t tiles = inner_pixels_.length_from(left + column, left + block.columns) / tile;
        count = tiles > 0 ? tiles * tile : std::min(tile, block.columns - column);
        slide_alike(frame,
                    {advanced(advanced(block.offsets, lines_.strides, row), pixels_.strides, column), rows, count},
                    scratch);
      }
    }
  }

  void slide_alike(const Frame& frame, const Block& block, std::byte* scratch) const {
    auto* inside = reinterpret_cast<WindowRun::Segment*>(scratch);
    size_t found = 0;
    for (const Offsets& segment : segments_) {
      const uint32_t columns =
          columns_inside(block.offsets, segment, (std::min(block.columns, tile) - 1) * stride_ + taps_);
      if (columns != 0) inside[found++] = {segment[lhs_tensor], segment[rhs_tensor], columns};
    }
    const Offsets& corner = block.offsets;
    auto* sums = buffers_sums_ ? scratch + sums_ : address<std::byte>(frame, result_tensor, corner);
    const int64_t stride = buffers_sums_ ? channels_.size : pixels_.strides[result_tensor];
    const int64_t line_bytes = (buffers_sums_ ? block.columns * stride : lines_.strides[result_tensor]) * sum_size_;
    kernel_({.input = address<void>(frame, lhs_tensor, corner),
             .input_stride = column_.strides[lhs_tensor],
             .segments = {inside, found},
             .weights = address(frame, rhs_tensor, corner),
             .weight_stride = column_.strides[rhs_tensor],
             .output = sums,
             .output_stride = stride,
             .pixels = block.columns,
             .channels = channels_.size,
             .head = epilogue_.head(frame, corner, pixels_),
             .group_size = turns_.size,
             .turn_stride = turns_.strides[rhs_tensor],
             .lines = {block.rows, lines_.strides[lhs_tensor] * input_size_, line_bytes,
                       lines_.strides[epilogue_.plan().residual]}});
    for (int64_t row = 0; row < block.rows && epilogue_.plan().tail; ++row) {
      BoundEpilogue::Pass(epilogue_, frame, advanced(corner, lines_.strides, row), pixels_, channels_,
                          scratch + scratch_.end)
          .apply(sums + row * line_bytes, stride, 0, 0, block.columns, channels_.size);
    }
  }

  Loop channels_;
  bool multiplies_;
  Nest images_;
  Loop lines_;
  Loop pixels_;
  Loop turns_;
  Blocks blocks_;
  BudgetedVector<Offsets> segments_;  // The first tap of each.
  int taps_ = 1;                      // Of each segment.
  int stride_ = 1;                    // The columns from one pixel to the next.
  Loop column_;                       // Whose strides lead from one column to the next.
  Range inner_lines_;
  Range inner_pixels_;
  WindowKernel kernel_ = nullptr;
  int64_t input_size_ = 0;  // Of an element, as is the next.
  int64_t sum_size_ = 0;
  bool buffers_sums_ = false;  // Or else they lie in the result.
  ScratchParts scratch_;       // The segments that are inside the image, the sums, and then the epilogue's part.
  size_t sums_ = 0;
};

}  // namespace

Step window_step(const Contraction& contraction, ScalarOp op, bool rotates) {
  const std::string_view name = op != ScalarOp::mul ? "pool" : (rotates ? "small groups" : "depthwise");
  return make_step<WindowTask, Cut::bands>(name, contraction.places, contraction, op, rotates);
}

}  // namespace weft::cpu
