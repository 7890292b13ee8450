// What convolution and pooling share: the layout of an image, and a window that slides over its spatial axes.
#pragma once

#include "base/scalar.h"
#include "ir/index_map.h"
#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

// The axes of an image or a filter, whose spatial axes are always adjacent.
struct Layout {
  // `letters` is a layout's name, such as "nhwc" or "oihw", and h and w stand for all the spatial axes.
  Layout(std::string_view letters, int rank);

  int outer = 0;    // An image's batch, or a filter's output channels.
  int channel = 0;  // An image's channels, or a filter's input channels.
  Axes spatial;
};

Layout image_layout(InputLayout layout, int rank);

// How a window moves along one axis.
struct Slide {
  Dim size;  // In elements, not counting the gaps of dilation.
  Dim before;
  Dim after;
  int64_t stride = 1;
  int64_t dilation = 1;

  Dim span() const { return (size - 1) * dilation + 1; }
  // How many positions the window has. Rounding up counts one that hangs over the end.
  Dim positions(Dim length, RoundingType rounding = RoundingType::floor) const;
  // The index in the padded image, from the loops over positions and over the window.
  ir::IndexExpr index(int position_loop, int window_loop) const;
};

using Window = std::vector<Slide>;

// Checks the options, and gives absent ones their defaults. `padding` has a beginning and an end for each axis in turn.
Window make_window(const Shape& sizes, const std::optional<Shape>& padding, const std::optional<Integers>& strides,
                   const std::optional<Integers>& dilations);

// Checks that the window has a position on each axis.
void check_fits(const Argument& image, const Axes& spatial, const Window& window,
                RoundingType rounding = RoundingType::floor);

bool has_padding(const Window& window);
Value padded(Value image, const Axes& spatial, const Window& window, Scalar value);

}  // namespace weft::ops
