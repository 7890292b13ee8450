#include "export/emit.h"

#include <algorithm>
#include <ostream>

#include "base/error.h"
#include "base/format.h"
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

void refuse_nodes(std::string_view file, const std::vector<std::string>& faults) {
  if (faults.empty()) return;
  fail(ErrorKind::unsupported, "{} cannot express {} node{}:\n  {}", file, faults.size(), faults.size() == 1 ? "" : "s",
       join(faults, "\n  "));
}

bool Faults::attempt(const std::string& what, FunctionRef<void()> write) {
  try {
    write();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    if (blamed_.insert(what).second) faults_.push_back(format("{}: {}", what, error.what()));
    return false;
  }
}

bool Faults::attempt(const ir::Node& node, FunctionRef<void()> write) {
  return attempt(node.label.empty() ? format("{} {}", node.name(), node.id) : quote(node.label), write);
}

void put(std::ostream& out, std::span<const std::byte> bytes) {
  out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

std::string Names::take(std::string_view wanted) {
  const std::string stem(wanted.empty() ? "value" : wanted);
  std::string name = stem;
  while (!reserve(name)) name = format("{}_{}", stem, ++last_numbers_[stem]);
  return name;
}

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
