#include "backends/cpu/gemm/winograd.h"

#include <algorithm>

#include "backends/cpu/gemm/filter_check.h"
#include "backends/cpu/gemm/packing.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::cpu {
namespace {

// A block's transformed inputs and outputs should stay in the second-level cache while the weights stream past.
constexpr int64_t block_patches(WinogradShape shape) { return shape.down.taps == 1 ? 60 : 30; }
constexpr int64_t max_block_patches = block_patches({});
constexpr int max_points = 36;
constexpr int max_row_terms = 50;  // The taps of each output in one row of a patch.

class WinogradTask final : public ContractionTask {
 public:
  WinogradTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction,
               const WinogradPlan& plan, const FilterLayout& layout)
      : ContractionTask(binder, places, contraction),
        kernels_(binder.kernels),
        transforms_(kernels_.winograd(plan.shape)),
        shape_(plan.shape),
        filters_(binder.origin(places.back())),
        gemm_(*kernels_.float_gemm),
        panel_width_(panel_width(gemm_, layout.columns.size)),
        copy_panel_(kernels_, {panel_width_}, {}, layout.depth, layout.columns) {
    places = places.first(contraction.places.size());
    const auto loop = [&](int number) { return binder.nest(places, std::array{number})[0]; };
    if (plan.windows.size() == 2) height_ = loop(plan.windows[0].image_loop);
    width_ = loop(plan.windows.back().image_loop);
    columns_ = loop(contraction.column);
    depth_ = loop(plan.depth).size;
    // The image's own strides are those of the taps, which unlike the height and width are never of size 1.
    pixels_ = list_offsets({{shape_.down.points(), loop(plan.windows[0].filter_loop).strides},
                            {shape_.across.points(), loop(plan.windows.back().filter_loop).strides}});
    Order images = contraction.rows;
    for (const ir::Window& window : plan.windows) std::erase(images, window.image_loop);
    images_ = merged(binder.nest(places, images));
    zeros_ = Memory(depth_ * sizeof(float));

    patches_ = iterations(images_) * patches_down() * patches_across();
    blocks_ = divide_up(patches_, block_patches(shape_));
    if (blocks_ > 1) blocks_ = std::min(round_up(blocks_, binder.threads), patches_);
    panels_ = divide_up(columns_.size, panel_width_);
    // The odd cache line keeps the points of a patch from competing for one set of the cache.
    input_stride_ = divide_up(patches_, blocks_) * round_up(depth_, 16) + 16;
    product_stride_ = round_up(divide_up(patches_, blocks_) * panel_width_, 16) + 16;
  }

  // Direct patches come last, and their panel of filters takes the place of the transforms.
  size_t scratch_bytes() const override {
    const int64_t transformed = std::ssize(pixels_) * (input_stride_ + product_stride_);
    return std::max(transformed, shape_.taps() * depth_ * panel_width_) * sizeof(float);
  }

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

  // Those that the patch reads. One that is padding, or that no output needs, is zeros.
  std::array<const float*, max_points> pixels_of(const Frame& frame, const Block& patch) const {
    const float* image = address(frame, lhs_tensor, {});
    const bool is_whole = patch.elements() == int64_t{shape_.down.outputs} * shape_.across.outputs &&
                          is_inside(patch.offsets, pixels_.front()) && is_inside(patch.offsets, pixels_.back());
    std::array<const float*, max_points> pointers{};
    for (int64_t row = 0, point = 0; row < shape_.down.points(); ++row) {
      for (int64_t column = 0; column < shape_.across.points(); ++column, ++point) {
        const bool exists =
            is_whole || (row < patch.rows + shape_.down.taps - 1 && column < patch.columns + shape_.across.taps - 1 &&
                         is_inside(patch.offsets, pixels_[point]));
        pointers[point] =
            exists ? image + (patch.offsets[lhs_tensor] + pixels_[point][lhs_tensor]) : zeros_.as<float>();
      }
    }
    return pointers;
  }

  void convolve_block(const Frame& frame, int64_t block, int64_t first_panel, int64_t end_panel, float* scratch) const {
    const float* gains = address(frame, rhs_tensor, {}) + panels_ * std::ssize(pixels_) * depth_ * panel_width_;
    const bool has_rim = patches_across() > 1 || (shape_.down.taps > 1 && patches_down() > 1);
    // Those that are transformed fill it from the front, and the others from the back.
    std::array<Block, max_block_patches> patches;
    size_t transformed = 0;
    size_t direct = 0;
    for (int64_t number = patches_ * block / blocks_; number < patches_ * (block + 1) / blocks_; ++number) {
      const Block patch = patch_at(number);
      const bool is_safe =
          transforms_.input({pixels_of(frame, patch).data(), patch.rows, patch.columns, has_rim, depth_, gains},
                            scratch + transformed * round_up(depth_, 16), input_stride_);
      patches[is_safe ? transformed++ : patches.size() - ++direct] = patch;
    }
    if (transformed > 0) multiply_points(frame, std::span(patches).first(transformed), first_panel, end_panel, scratch);
    for (int64_t panel = first_panel; direct > 0 && panel < end_panel; ++panel) {
      copy_panel_(frame.address(filters_), panel, scratch);
      for (const Block& patch : std::span(patches).last(direct)) convolve_directly(frame, patch, panel, scratch);
    }
  }

  void convolve_directly(const Frame& frame, const Block& patch, int64_t panel, const float* filters) const {
    const std::array<const float*, max_points> pixels = pixels_of(frame, patch);
    const int64_t columns = std::min(panel_width_, columns_.size - panel * panel_width_);
    for (int64_t row = 0; row < patch.rows; ++row) {
      std::array<const void*, max_row_terms> terms{};
      for (int tap = 0; tap < shape_.taps(); ++tap) {
        const int64_t first = (row + tap / shape_.across.taps) * shape_.across.points() + tap % shape_.across.taps;
        std::copy_n(&pixels[first], patch.columns, &terms[tap * patch.columns]);
      }
      const Offsets corner =
          advanced(advanced(patch.offsets, height_.strides, row), columns_.strides, panel * panel_width_);
      const EpilogueHead head = epilogue_.head(frame, corner, width_);
      gemm_.run({.m = patch.columns,
                 .n = columns,
                 .taps = shape_.taps(),
                 .k = depth_,
                 .a = terms.data(),
                 .tap_stride = patch.columns,
                 .b = filters,
                 .ldb = panel_width_,
                 .c = address(frame, result_tensor, corner),
                 .ldc = width_.strides[result_tensor],
                 .head = &head});
    }
  }

  // `inputs` has the patches' transforms.
  void multiply_points(const Frame& frame, std::span<const Block> patches, int64_t first_panel, int64_t end_panel,
                       float* inputs) const {
    const int64_t count = std::ssize(patches);
    const int64_t points = std::ssize(pixels_);
    float* products = inputs + points * input_stride_;
    std::array<const void*, max_block_patches> rows{};
    for (int64_t number = 0; number < count; ++number) rows[number] = inputs + number * round_up(depth_, 16);

    const int64_t matrix = depth_ * panel_width_;
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const int64_t columns = std::min(panel_width_, columns_.size - panel * panel_width_);
      for (int64_t point = 0; point < points; ++point) {
        const float* weights = address(frame, rhs_tensor, {}) + (panel * points + point) * matrix;
        gemm_.run({.m = count,
                   .n = round_up(columns, kernels_.lanes),
                   .k = depth_,
                   .a = rows.data(),
                   .a_offset = point * input_stride_,
                   .b = weights,
                   .ldb = panel_width_,
                   .c = products + point * product_stride_,
                   .ldc = panel_width_,
                   .prefetch = reinterpret_cast<const std::byte*>(weights + matrix),
                   .prefetch_bytes = matrix * int64_t{sizeof(float)}});
      }
      for (int64_t number = 0; number < count; ++number) {
        const Offsets corner = advanced(patches[number].offsets, columns_.strides, panel * panel_width_);
        transforms_.output(
            products + number * panel_width_, product_stride_,
            {{address(frame, result_tensor, corner), height_.strides[result_tensor], width_.strides[result_tensor]},
             patches[number].rows,
             patches[number].columns,
             columns,
             epilogue_.head(frame, corner, width_),
             height_.strides[epilogue_.plan().residual]});
      }
    }
  }

  const Kernels& kernels_;
  Winograd transforms_;
  WinogradShape shape_;
  Origin filters_;
  const GemmKernel& gemm_;
  int64_t panel_width_;
  PanelPacker copy_panel_;
  Nest images_;
  Loop height_;
  Loop width_;
  Loop columns_;
  int64_t depth_ = 0;
  BudgetedVector<Offsets> pixels_;  // That a patch reads, from its first.
  Memory zeros_;

  int64_t patches_ = 0;
  int64_t blocks_ = 0;
  int64_t panels_ = 0;
  int64_t input_stride_ = 0;  // From point to point, in the scratch memory.
  int64_t product_stride_ = 0;
};

}  // namespace

int64_t winograd_floats(const Kernels& kernels, WinogradShape shape, const FilterLayout& layout) {
  const int64_t channels = layout.depth.back().size;
  const int64_t columns = round_up(layout.columns.size, panel_width(*kernels.float_gemm, layout.columns.size));
  return shape.points() * channels * columns + round_up(channels, kernels.lanes);
}

bool pack_winograd(const Kernels& kernels, WinogradShape shape, const std::byte* source, const FilterLayout& layout,
                   float* packed) {
  const int64_t width = panel_width(*kernels.float_gemm, layout.columns.size);
  const int64_t channels = layout.depth.back().size;
  const int64_t matrix = channels * width;
  const PanelPacker copy_panel(kernels, {width}, {}, layout.depth, layout.columns);
  FilterCheck check(kernels, shape.taps(), channels);
  for (int64_t panel = 0; panel * width < layout.columns.size; ++panel, packed += shape.points() * matrix) {
    const Memory taps(shape.taps() * matrix * sizeof(float));
    copy_panel(source, panel, taps.as<float>());
    if (!check.is_unstructured(taps.as<float>(), width)) return false;
    kernels.winograd(shape).filter(taps.as<float>(), packed, matrix);
  }
  check.write_channel_gains({packed, static_cast<size_t>(channels)});
  return !check.has_blind_spots();
}

Step winograd_step(const Contraction& contraction, const WinogradPlan& plan, const Place& filters,
                   const FilterLayout& layout) {
  std::vector<Place> places = contraction.places;
  places.push_back({filters.storage, filters.type, filters.offset});
  Step step = make_step<WinogradTask, Cut::batch>("winograd", std::move(places), contraction, plan, layout);
  step.usual_places = contraction.places.size();
  return step;
}

}  // namespace weft::cpu
