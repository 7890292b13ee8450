// The windows of convolutions and poolings, as formats state them.
#pragma once

#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/window.h"

namespace weft::exporter {

// With the padding as it was given.
ops::Window window_of(const ir::Node& node);

// With just the trailing padding that brings the last window to the end. That is negative if it stops short, and more
// than was given if the operator rounds up. Not for a transposed convolution.
ops::Window exact_window_of(const ir::Node& node);

// Whether the window is the same at all sizes.
bool is_static(const ops::Window& window);

// A window that slides along one axis does the same on an image of one row. This gives its options that axis.
template <class Op>
void add_row_axis(Op& op) {
  const auto prepend = []<class List>(std::optional<List>& list, const List& first) {
    if (list) list->insert(list->begin(), first.begin(), first.end());
  };
  prepend(op.padding, {0, 0});
  prepend(op.strides, {1});
  prepend(op.dilations, {1});
  if constexpr (requires { op.window_dimensions; }) prepend(op.window_dimensions, {1});
  if constexpr (requires { op.output_padding; }) prepend(op.output_padding, {0});
  if constexpr (requires { op.output_sizes; }) prepend(op.output_sizes, {1});
}

}  // namespace weft::exporter
