#include "export/windows.h"

#include <algorithm>

#include "ops/fields.h"
#include "ops/lowering.h"

namespace weft::exporter {
namespace {

ops::Axes spatial_axes(const ir::Node& node) {
  const ops::Pool2d* pooling = node.as<ops::Pool2d>();
  const InputLayout layout = pooling != nullptr ? pooling->layout : node.as<ops::Conv2d>()->input_layout;
  return ops::image_layout(layout, node.operands[0].rank()).spatial;
}

template <class Convolution>
ops::Window filter_window(const Convolution& op, ir::Value filter) {
  const ops::Layout layout(ops::show(op.filter_layout), filter.rank());
  return ops::make_window(ops::sizes_of(filter, layout.spatial), op.padding, op.strides, op.dilations);
}

}  // namespace

ops::Window window_of(const ir::Node& node) {
  if (const auto* op = node.as<ops::Conv2d>()) return filter_window(*op, node.operands[1]);
  if (const auto* op = node.as<ops::ConvTranspose2d>()) return filter_window(*op, node.operands[1]);
  const ops::Pool2d& op = *node.as<ops::Pool2d>();
  return ops::make_window(op.window_dimensions.value_or(ops::sizes_of(node.operands[0], spatial_axes(node))),
                          op.padding, op.strides, op.dilations);
}

ops::Window exact_window_of(const ir::Node& node) {
  ops::Window window = window_of(node);
  const ops::Axes axes = spatial_axes(node);
  for (size_t index = 0; index < window.size(); ++index) {
    ops::Slide& slide = window[index];
    const ir::Dim end = (node.results[0].shape[axes[index]] - 1) * slide.stride + slide.span();
    slide.after = end - slide.before - node.operands[0].size(axes[index]);
  }
  return window;
}

bool is_static(const ops::Window& window) {
  return std::ranges::all_of(window, [](const ops::Slide& slide) {
    return slide.size.is_static() && slide.before.is_static() && slide.after.is_static();
  });
}

}  // namespace weft::exporter
