#include "backends/cpu/steps/winograd.h"

#include <algorithm>

#include "backends/cpu/steps/panels.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// A block's transformed inputs and products should stay in the second-level cache while the weights stream past.
constexpr int64_t block_patches(WinogradShape shape) { return shape.down.taps == 1 ? 60 : 30; }
constexpr int64_t max_block_patches = block_patches({});
constexpr int max_points = 36;

class WinogradTask final : public SumTask {
 public:
  WinogradTask(const Binder& binder, std::span<const Place> places, const Sums& sums, const WinogradPlan& plan)
      : SumTask(binder, places, sums),
        kernels_(binder.kernels),
        transforms_(kernels_.winograd(plan.shape)),
        shape_(plan.shape) {
    const auto loop = [&](int number) { return binder.nest(places, std::array{number})[0]; };
    if (plan.windows.size() == 2) height_ = loop(plan.windows[0].image_loop);
    width_ = loop(plan.windows.back().image_loop);
    columns_ = loop(sums.column);
    depth_ = loop(plan.depth).size;
    // The image's own strides are those of the taps, which unlike the height and width are never of size 1.
    pixels_ = list_offsets({{shape_.down.points(), loop(plan.windows[0].filter_loop).strides},
                            {shape_.across.points(), loop(plan.windows.back().filter_loop).strides}});
    Order images = sums.rows;
    for (const ir::Window& window : plan.windows) std::erase(images, window.image_loop);
    images_ = merged(binder.nest(places, images));
    zeros_ = Memory(depth_ * sizeof(float));

    patches_ = iterations(images_) * patches_down() * patches_across();
    blocks_ = divide_up(patches_, block_patches(shape_));
    if (blocks_ > 1) blocks_ = std::min(round_up(blocks_, binder.threads), patches_);
    panel_width_ = panel_width(kernels_, columns_.size);
    panels_ = divide_up(columns_.size, panel_width_);
    // The odd cache line keeps the points of a patch from competing for one set of the cache.
    input_stride_ = divide_up(patches_, blocks_) * round_up(depth_, 16) + 16;
    product_stride_ = round_up(divide_up(patches_, blocks_) * panel_width_, 16) + 16;
  }

  size_t scratch_bytes() const override { return pixels_.size() * (input_stride_ + product_stride_) * sizeof(float); }

  // As if computed directly.
  double operations() const override {
    return 2.0 * shape_.taps() * static_cast<double>(iterations(images_) * height_.size * width_.size) *
           static_cast<double>(depth_ * columns_.size);
  }

  void run(const Frame& frame) override {
    // Threads share a block only if there is just one, since each has to transform its inputs.
    const int64_t parts = blocks_ == 1 ? std::min<int64_t>(panels_, frame.pool->threads()) : 1;
    frame.share_sums(blocks_ * parts, operations() / static_cast<double>(blocks_ * parts) / 64,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t item = begin; item < end; ++item) {
                         const int64_t part = item % parts;
                         convolve_block(frame, item / parts, panels_ * part / parts, panels_ * (part + 1) / parts,
                                        reinterpret_cast<float*>(scratch));
                       }
                     });
  }

 private:
  int64_t patches_down() const { return divide_up(height_.size, shape_.down.outputs); }
  int64_t patches_across() const { return divide_up(width_.size, shape_.across.outputs); }

  // Its first pixel's offsets, and how many of its rows and columns are inside the result.
  Block patch_at(int64_t number) const {
    const int64_t line = number / patches_across();
    const int64_t left = number % patches_across() * shape_.across.outputs;
    const int64_t top = line % patches_down() * shape_.down.outputs;
    return {advanced(advanced(offsets_at(images_, line / patches_down()), height_.strides, top), width_.strides, left),
            std::min<int64_t>(shape_.down.outputs, height_.size - top),
            std::min<int64_t>(shape_.across.outputs, width_.size - left)};
  }

  void transform_input(const Frame& frame, const Block& patch, float* points) const {
    const float* image = address(frame, sum_image, {});
    const bool is_whole = patch.elements() == int64_t{shape_.down.outputs} * shape_.across.outputs &&
                          is_inside(patch.offsets, pixels_.front()) && is_inside(patch.offsets, pixels_.back());
    std::array<const float*, max_points> pointers{};
    for (int64_t row = 0, point = 0; row < shape_.down.points(); ++row) {
      for (int64_t column = 0; column < shape_.across.points(); ++column, ++point) {
        const bool exists =
            is_whole || (row < patch.rows + shape_.down.taps - 1 && column < patch.columns + shape_.across.taps - 1 &&
                         is_inside(patch.offsets, pixels_[point]));
        pointers[point] = exists ? image + (patch.offsets[sum_image] + pixels_[point][sum_image]) : zeros_.as<float>();
      }
    }
    transforms_.input(pointers.data(), depth_, points, input_stride_);
  }

  void convolve_block(const Frame& frame, int64_t block, int64_t first_panel, int64_t end_panel, float* inputs) const {
    const int64_t first = patches_ * block / blocks_;
    const int64_t count = patches_ * (block + 1) / blocks_ - first;
    const int64_t points = std::ssize(pixels_);
    float* products = inputs + points * input_stride_;
    std::array<Block, max_block_patches> patches;
    std::array<const float*, max_block_patches> rows{};
    for (int64_t number = 0; number < count; ++number) {
      patches[number] = patch_at(first + number);
      float* row = inputs + number * round_up(depth_, 16);
      transform_input(frame, patches[number], row);
      rows[number] = row;
    }

    const int64_t matrix = depth_ * panel_width_;
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const int64_t columns = std::min(panel_width_, columns_.size - panel * panel_width_);
      const TileRun tiles(kernels_, count, columns, false);
      for (int64_t point = 0; point < points; ++point) {
        const float* weights = address(frame, sum_weights, {}) + (panel * points + point) * matrix;
        tiles.multiply({.a = rows.data(),
                        .tap_stride = 0,
                        .a_offset = point * input_stride_,
                        .taps = 1,
                        .depth = depth_,
                        .b = weights,
                        .b_stride = panel_width_,
                        .c = products + point * product_stride_,
                        .c_stride = panel_width_,
                        .columns = round_up(columns, kernels_.lanes)},
                       nullptr, true);
      }
      for (int64_t number = 0; number < count; ++number) {
        const Offsets corner = advanced(patches[number].offsets, columns_.strides, panel * panel_width_);
        transforms_.output(
            products + number * panel_width_, product_stride_,
            {{address(frame, sum_result, corner), height_.strides[sum_result], width_.strides[sum_result]},
             patches[number].rows,
             patches[number].columns,
             columns,
             finish_at(frame, corner, width_.strides[sum_addend]),
             height_.strides[sum_addend]});
      }
    }
  }

  const Kernels& kernels_;
  Winograd transforms_;
  WinogradShape shape_;
  Nest images_;
  Loop height_;
  Loop width_;
  Loop columns_;
  int64_t depth_ = 0;
  BudgetedVector<Offsets> pixels_;  // That a patch reads, from its first.
  Memory zeros_;

  int64_t patches_ = 0;
  int64_t blocks_ = 0;
  int64_t panel_width_ = 0;
  int64_t panels_ = 0;
  int64_t input_stride_ = 0;  // From point to point, in the scratch memory.
  int64_t product_stride_ = 0;
};

}  // namespace

void pack_winograd(const Kernels& kernels, WinogradShape shape, const std::byte* source, const Nest& depth,
                   const Loop& columns, float* packed) {
  const int64_t width = panel_width(kernels, columns.size);
  const int64_t matrix = depth.back().size * width;
  for (int64_t column = 0; column < columns.size; column += width, packed += shape.points() * matrix) {
    const Memory taps(shape.taps() * matrix * sizeof(float));
    const Copier copy = panel_copier(kernels, depth, {std::min(width, columns.size - column), columns.strides}, width);
    copy(taps.data(), source + column * columns.strides[0] * int64_t{sizeof(float)});
    kernels.winograd(shape).filter(taps.as<float>(), packed, matrix);
  }
}

Step winograd_step(const Sums& sums, const WinogradPlan& plan) {
  return make_step<WinogradTask, Cut::batch>("winograd", sums.places, sums, plan);
}

}  // namespace weft::cpu
