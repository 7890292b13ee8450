#include "backends/cpu/gemm/integer_winograd.h"

#include <algorithm>

#include "backends/cpu/gemm/patches.h"
#include "backends/cpu/kernels/gemm/integer_winograd.h"
#include "base/format.h"

namespace weft::cpu {
namespace {

class IntegerWinogradTask final : public PatchTask {
 public:
  static constexpr int64_t side = IntegerWinograd::shape.across.outputs;
  static constexpr int64_t span = IntegerWinograd::shape.across.points();
  static constexpr int64_t points = IntegerWinograd::shape.points();

  IntegerWinogradTask(const Binder& binder, std::span<const Place> places, const Gemm& gemm, const WinogradPlan& plan)
      : PatchTask(binder, places, gemm.contraction, plan),
        kernel_(*gemm.layout),
        method_(*kernel_.winograd),
        channels_(binder.nest(places, std::array{plan.depth})[0].size),
        depth_(round_up(channels_, 4)),
        padding_(channels_),
        panel_width_(panel_width(kernel_, columns_.size)),
        panels_(divide_up(columns_.size, panel_width_)) {
    std::fill_n(padding_.as<uint8_t>(), channels_, gemm.padding);

    // Weights that outgrow the second-level cache should serve many patches as they stream past.
    const int64_t weight_bytes = points * depth_ * columns_.size * 2;
    blocks_ =
        divide_up(patches_, weight_bytes > binder.kernels.cpu.caches.l2_bytes / 2 ? 8 * method_.mr : 4 * method_.mr);
    if (blocks_ > 1) blocks_ = std::min(round_up(blocks_, binder.threads), patches_);
    const int64_t most = block_patches_ = round_up(divide_up(patches_, blocks_), method_.mr);
    blocks_ = divide_up(patches_, most);
    // The odd cache line keeps the points of a patch from competing for one set of the cache.
    input_stride_ = round_up(most * depth_, 64) + 32;
    product_stride_ = round_up(most * panel_width_, 32) + 16;
    ScratchParts parts;
    parts.take<int16_t>(points * input_stride_);
    products_ = parts.take<int32_t>(points * product_stride_);
    sums_ = parts.take<int32_t>(most * side * side * panel_width_);
    tail_ = parts.end;
  }

  size_t scratch_bytes() const override { return tail_ + epilogue_.scratch_bytes(); }
  const GemmKernel* gemm_kernel() const override { return &kernel_; }
  double operations() const override { return operations_for(shape_.taps() * channels_); }

  void run(const Frame& frame) override {
    // Threads share a block only if there is just one, since each has to transform its inputs.
    const int64_t parts = blocks_ == 1 ? std::min<int64_t>(panels_, frame.threads()) : 1;
    frame.share_sums(blocks_ * parts, operations() / static_cast<double>(blocks_ * parts) / 128,
                     [&](int64_t begin, int64_t end, std::byte* scratch) {
                       for (int64_t item = begin; item < end; ++item) {
                         const int64_t part = item % parts;
                         convolve_block(frame, item / parts, panels_ * part / parts, panels_ * (part + 1) / parts,
                                        scratch);
                       }
                     });
  }

 private:
  // Patches side by side: the first pixel's offsets, and how many rows and columns are inside the result.
  struct Run {
    Block pixels;
    int64_t first;  // Among the patches of the block.
    int64_t count;
  };

  template <class Body>
  void for_each_run(int64_t begin, int64_t end, const Body& body) const {
    for (int64_t number = begin, count = 0; number < end; number += count) {
      const int64_t x = number % across_.patches();
      count = std::min(end - number, across_.patches() - x);
      Block pixels = patch_at(number);
      pixels.columns = std::min(count * side, across_.pixels.size - x * side);
      body(Run{pixels, number - begin, count});
    }
  }

  void transform_inputs(const Frame& frame, const Run& run, int16_t* inputs) const {
    for (int64_t at = 0; at < run.count; ++at) {
      const Block patch{advanced(run.pixels.offsets, across_.step, at * side), run.pixels.rows,
                        std::min(side, run.pixels.columns - at * side)};
      std::array<const uint8_t*, points> pixels{};
      find_pixels<uint8_t>(frame, patch, padding_.as<uint8_t>(), pixels.data());
      method_.input(pixels.data(), channels_, inputs + (run.first + at) * depth_, input_stride_);
    }
  }

  void convolve_block(const Frame& frame, int64_t block, int64_t first_panel, int64_t end_panel,
                      std::byte* scratch) const {
    const int64_t begin = block * block_patches_;
    const int64_t end = std::min(begin + block_patches_, patches_);
    auto* inputs = reinterpret_cast<int16_t*>(scratch);
    auto* products = reinterpret_cast<int32_t*>(scratch + products_);
    for_each_run(begin, end, [&](const Run& run) { transform_inputs(frame, run, inputs); });

    const int64_t matrix_bytes = depth_ * panel_width_ * 2;
    GemmBlock product{
        .m = end - begin, .k = depth_, .ldb = panel_width_, .ldc = panel_width_, .prefetch_bytes = matrix_bytes};
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      product.n = std::min(panel_width_, columns_.size - panel * panel_width_);
      product.prefetch = address<std::byte>(frame, rhs_tensor, {}) + panel * points * matrix_bytes;
      for (int64_t point = 0; point < points; ++point) {
        product.packed_a = reinterpret_cast<std::byte*>(inputs + point * input_stride_);
        product.b = product.prefetch;
        product.prefetch += matrix_bytes;
        product.c = products + point * product_stride_;
        method_.multiply(product);
      }
      for_each_run(begin, end, [&](const Run& run) { finish(frame, run, panel * panel_width_, product.n, scratch); });
    }
  }

  void finish(const Frame& frame, const Run& run, int64_t column, int64_t count, std::byte* scratch) const {
    const int32_t* products = reinterpret_cast<const int32_t*>(scratch + products_) + run.first * panel_width_;
    auto* sums = reinterpret_cast<int32_t*>(scratch + sums_);
    const int64_t row_stride = run.count * side * panel_width_;
    for (int64_t patch = 0; patch < run.count; ++patch) {
      method_.output(products + patch * panel_width_, product_stride_, count,
                     {sums + patch * side * panel_width_, row_stride, panel_width_});
    }
    for (int64_t row = 0; row < run.pixels.rows; ++row) {
      BoundEpilogue::Pass(epilogue_, frame, advanced(run.pixels.offsets, down_.step, row), across_.pixels, columns_,
                          scratch + tail_)
          .apply(sums + row * row_stride, panel_width_, 0, column, run.pixels.columns, count);
    }
  }

  const GemmKernel& kernel_;
  const IntegerWinograd& method_;
  int64_t channels_;
  int64_t depth_;   // With those that have only zeros for weights.
  Memory padding_;  // A pixel of zero points.

  int64_t panel_width_;
  int64_t panels_;
  int64_t blocks_ = 0;
  int64_t block_patches_ = 0;
  int64_t input_stride_ = 0;  // From point to point, in the scratch memory.
  int64_t product_stride_ = 0;
  size_t products_ = 0;  // Offsets in that memory, which starts with the transformed inputs.
  size_t sums_ = 0;
  size_t tail_ = 0;
};

// From the taps along one axis to its points, for `count` filters side by side.
void transform_filters(const int16_t* taps, int64_t tap_stride, int16_t* points, int64_t point_stride, int64_t count) {
  constexpr int64_t step = 8;  // A fixed length, which the compiler vectorises.
  for (const auto& factors : IntegerWinograd::filter) {
    const auto weight = [&](int64_t at) {
      return static_cast<int16_t>(factors[0] * taps[at] + factors[1] * taps[at + tap_stride] +
                                  factors[2] * taps[at + 2 * tap_stride]);
    };
    int64_t at = 0;
    for (; at + step <= count; at += step) {
      std::array<int16_t, step> weights{};
      for (int64_t lane = 0; lane < step; ++lane) weights[lane] = weight(at + lane);
      std::ranges::copy(weights, points + at);
    }
    for (; at < count; ++at) points[at] = weight(at);
    points += point_stride;
  }
}

}  // namespace

int64_t integer_winograd_bytes(const GemmKernel& kernel, const FilterLayout& layout) {
  return IntegerWinogradTask::points * round_up(layout.depth.back().size, 4) *
         round_up(layout.columns.size, panel_width(kernel, layout.columns.size)) * 2;
}

void pack_integer_winograd(const Frame& frame, const GemmKernel& kernel, const int8_t* filters,
                           const FilterLayout& layout, int16_t* packed) {
  constexpr int64_t taps = IntegerWinograd::shape.across.taps;
  constexpr int64_t span = IntegerWinogradTask::span;
  const int64_t width = panel_width(kernel, layout.columns.size);
  const Loop& channels = layout.depth.back();
  const int64_t half = round_up(channels.size, 4) / 2;
  const int64_t matrix = 2 * half * width;
  const auto pack_panel = [&](int64_t panel) {
    std::vector<int16_t> weights(taps * taps * matrix);
    const int64_t columns = std::min(width, layout.columns.size - panel * width);
    for (int64_t tap = 0; tap < taps * taps; ++tap) {
      const int8_t* first =
          filters + offsets_at(layout.depth, tap * channels.size)[0] + panel * width * layout.columns.strides[0];
      for (int64_t channel = 0; channel < channels.size; ++channel) {
        const int64_t pair = channel < half ? channel / 2 * 2 : (channel - half) / 2 * 2 + 1;
        int16_t* to = &weights[tap * matrix + pair * 2 * width + channel % 2];
        const int8_t* from = first + channel * channels.strides[0];
        for (int64_t column = 0; column < columns; ++column) to[2 * column] = from[column * layout.columns.strides[0]];
      }
    }
    std::vector<int16_t> down(span * taps * matrix);
    transform_filters(weights.data(), taps * matrix, down.data(), taps * matrix, taps * matrix);
    for (int64_t row = 0; row < span; ++row)
      transform_filters(&down[row * taps * matrix], matrix, packed + (panel * span + row) * span * matrix, matrix,
                        matrix);
  };
  frame.share(divide_up(layout.columns.size, width), static_cast<double>(span * span * matrix),
              [&](int64_t begin, int64_t end, std::byte*) {
                for (int64_t panel = begin; panel < end; ++panel) pack_panel(panel);
              });
}

Step integer_winograd_step(const Gemm& gemm, const WinogradPlan& plan) {
  return make_step<IntegerWinogradTask, Cut::batch>("int8 winograd", gemm.contraction.places, gemm, plan);
}

}  // namespace weft::cpu
