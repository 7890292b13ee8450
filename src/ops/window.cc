#include "ops/window.h"

#include <algorithm>

#include "ops/check.h"
#include "ops/fields.h"
#include "ops/lowering.h"

namespace weft::ops {

Layout::Layout(std::string_view letters, int rank) {
  const int first = static_cast<int>(letters.find('h'));
  const auto axis = [&](std::string_view either) {
    const int position = static_cast<int>(letters.find_first_of(either));
    return position < first ? position : position + rank - 4;
  };
  outer = axis("no");
  channel = axis("ci");
  spatial = axis_range(first, first + rank - 2);
}

Layout image_layout(InputLayout layout, int rank) { return {show(layout), rank}; }

Dim Slide::positions(Dim length, RoundingType rounding) const {
  const Dim room = length + (before + after - span());
  return rounding == RoundingType::floor ? room / stride + 1 : divide_up(room, stride) + 1;
}

ir::IndexExpr Slide::index(int position_loop, int window_loop) const {
  return ir::loop(position_loop) * stride + ir::loop(window_loop) * dilation;
}

Window make_window(const Shape& sizes, const std::optional<Shape>& padding, const std::optional<Integers>& strides,
                   const std::optional<Integers>& dilations) {
  if (padding) check_list("padding", *padding, 2 * sizes.size(), 0);
  if (strides) check_list("strides", {strides->begin(), strides->end()}, sizes.size(), 1);
  if (dilations) check_list("dilations", {dilations->begin(), dilations->end()}, sizes.size(), 1);
  Window window;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    check(sizes[axis] > 0, "the window, {}, is empty", sizes);
    window.push_back({sizes[axis], padding ? (*padding)[2 * axis] : 0, padding ? (*padding)[2 * axis + 1] : 0,
                      strides ? (*strides)[axis] : 1, dilations ? (*dilations)[axis] : 1});
  }
  return window;
}

void check_fits(const Argument& image, const Axes& spatial, const Window& window, RoundingType rounding) {
  for (size_t index = 0; index < window.size(); ++index) {
    const Slide& slide = window[index];
    const Dim length = image.size(spatial[index]);
    check(slide.positions(length, rounding) > 0, "the window spans {}, but axis {} of {} has only {} with its padding",
          slide.span(), spatial[index], image, length + (slide.before + slide.after));
  }
}

bool has_padding(const Window& window) {
  return std::ranges::any_of(window,
                             [](const Slide& slide) { return !same(slide.before, 0) || !same(slide.after, 0); });
}

Value padded(Value image, const Axes& spatial, const Window& window, Scalar value) {
  Shape before(image.rank());
  Shape after(image.rank());
  for (size_t index = 0; index < window.size(); ++index) {
    before[spatial[index]] = window[index].before;
    after[spatial[index]] = window[index].after;
  }
  return pad(image, before, after, value);
}

}  // namespace weft::ops
