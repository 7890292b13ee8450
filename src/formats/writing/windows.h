// The windows of convolutions and poolings, as formats state them.
#pragma once

#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/window.h"

namespace weft::writing {

// Null unless the node is one of the three poolings.
const ops::Pool2d* as_pooling(const ir::Node& node);

// With the padding as it was given.
ops::Window window_of(const ir::Node& node);

// With just the trailing padding that brings the last window to the end. That is negative if it stops short, and more
// than was given if the operator rounds up. Not for a transposed convolution.
ops::Window exact_window_of(const ir::Node& node);

// Whether the window is the same at all sizes.
bool is_plain(const ops::Window& window);

}  // namespace weft::writing
