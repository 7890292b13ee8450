// How patches of outputs cover a convolution's result, and which pixels each reads: what Winograd's method has in
// common for float32 and for bytes.
#pragma once

#include <algorithm>

#include "backends/cpu/gemm/winograd.h"
#include "base/arithmetic.h"

namespace weft::cpu {

// With a dilation of 2, the first two patches have the outputs 0 2 4 6 and 1 3 5 7.
struct PatchAxis {
  int64_t patches() const {
    const int64_t span = outputs * dilation;
    return pixels.size / span * dilation + std::min(pixels.size % span, dilation);
  }
  int64_t start(int64_t patch) const { return patch % dilation + patch / dilation * outputs * dilation; }
  int64_t length(int64_t patch) const { return std::min(outputs, divide_up(pixels.size - start(patch), dilation)); }
  bool has_neighbour(int64_t patch) const { return patch >= dilation || patch + dilation < patches(); }

  Loop pixels{};
  int64_t outputs = 1;  // Of a patch.
  int64_t dilation = 1;
  Offsets step{};  // From one of those to the next.
};

class PatchTask : public ContractionTask {
 protected:
  PatchTask(const Binder& binder, std::span<const Place> places, const Contraction& contraction,
            const WinogradPlan& plan)
      : ContractionTask(binder, places, contraction), shape_(plan.shape) {
    places = places.first(contraction.places.size());
    const auto loop = [&](int number) { return binder.nest(places, std::array{number})[0]; };
    const auto axis = [&](const ir::Window& window, WinogradSide side) {
      const Loop pixels = loop(window.image_loop);
      return PatchAxis{pixels, side.outputs, window.dilation, advanced({}, pixels.strides, window.dilation)};
    };
    if (plan.windows.size() == 2) down_ = axis(plan.windows[0], shape_.down);
    across_ = axis(plan.windows.back(), shape_.across);
    columns_ = loop(contraction.column);
    // The image's own strides are those of the taps, which unlike the height and width are never of size 1.
    pixels_ = list_offsets({{shape_.down.points(), loop(plan.windows[0].filter_loop).strides},
                            {shape_.across.points(), loop(plan.windows.back().filter_loop).strides}});
    Order images = contraction.rows;
    for (const ir::Window& window : plan.windows) std::erase(images, window.image_loop);
    images_ = merged(binder.nest(places, images));
    patches_ = iterations(images_) * down_.patches() * across_.patches();
  }

  // As if computed directly, with that many terms in each sum.
  double operations_for(int64_t terms) const {
    return 2.0 * static_cast<double>(iterations(images_) * down_.pixels.size * across_.pixels.size) *
           static_cast<double>(terms * columns_.size);
  }

  // Its first pixel's offsets, and how many of its rows and columns are inside the result.
  Block patch_at(int64_t number) const {
    const int64_t line = number / across_.patches();
    const int64_t x = number % across_.patches();
    const int64_t y = line % down_.patches();
    const Offsets image = offsets_at(images_, line / down_.patches());
    return {advanced(advanced(image, down_.pixels.strides, down_.start(y)), across_.pixels.strides, across_.start(x)),
            down_.length(y), across_.length(x)};
  }

  // Lists the pixels that a patch reads. One that is padding, or that no output needs, is `padding`. False if all are.
  template <class T>
  bool find_pixels(const Frame& frame, const Block& patch, const T* padding, const T** pixels) const {
    const Offsets& corner = patch.offsets;
    const T* image = address<T>(frame, lhs_tensor, {});
    const bool is_whole = patch.elements() == int64_t{shape_.down.outputs} * shape_.across.outputs &&
                          is_inside(corner, pixels_.front()) && is_inside(corner, pixels_.back());
    bool has_any = false;
    for (int64_t row = 0, point = 0; row < shape_.down.points(); ++row) {
      for (int64_t column = 0; column < shape_.across.points(); ++column, ++point) {
        const bool exists =
            is_whole || (row < patch.rows + shape_.down.taps - 1 && column < patch.columns + shape_.across.taps - 1 &&
                         is_inside(corner, pixels_[point]));
        pixels[point] = exists ? image + (corner[lhs_tensor] + pixels_[point][lhs_tensor]) : padding;
        has_any |= exists;
      }
    }
    return has_any;
  }

  WinogradShape shape_;
  Nest images_;
  PatchAxis down_;
  PatchAxis across_;
  Loop columns_;
  BudgetedVector<Offsets> pixels_;  // That a patch reads, from its first.
  int64_t patches_ = 0;
};

}  // namespace weft::cpu
