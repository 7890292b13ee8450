// Convolutions and poolings, in the layout that a format has them.
#include <algorithm>

#include "base/vectors.h"
#include "export/emit.h"
#include "export/rules.h"
#include "ir/loop_roles.h"
#include "ops/fields.h"
#include "ops/lowering.h"
#include "ops/slicing.h"

namespace weft::exporter {
namespace {

using ir::Dim;
using ir::Shape;
using ir::Value;
using ops::show;

// Beyond this, a convolution for each group would be a worse file than one matmul.
constexpr int64_t max_split_groups = 64;

// An image or a filter in another layout.
Value relaid(Value source, std::string_view from, std::string_view to) {
  const ops::Layout before(from, source.rank());
  const ops::Layout after(to, source.rank());
  ops::Axes order(source.rank());
  order[after.outer] = before.outer;
  order[after.channel] = before.channel;
  for (size_t index = 0; index < after.spatial.size(); ++index) order[after.spatial[index]] = before.spatial[index];
  return transpose(source, order);
}

// Tries `op` on an nchw image, in the format's layout. A filter is oihw, and is given the layout that `op` states.
template <class Op>
Value try_in_layout(Op op, std::vector<Value> operands, const Target& target) {
  constexpr bool has_filter = requires { op.filter_layout; };
  const bool adds_row = !target.has_1d_windows && operands[0].rank() == 3;
  if (adds_row) {
    add_row_axis(op);
    for (Value& operand : std::span(operands).first(has_filter ? 2 : 1)) {
      operand = reshape(operand, ops::splice(operand.shape(), 2, 0, {1}));
    }
  }
  if constexpr (has_filter) {
    op.input_layout = target.layout;
    operands[1] = relaid(operands[1], "oihw", show(op.filter_layout));
  } else {
    op.layout = target.layout;
  }
  operands[0] = relaid(operands[0], "nchw", show(target.layout));
  Value result = target.try_apply(std::move(op), std::move(operands));
  if (!result) return {};
  result = relaid(result, show(target.layout), "nchw");
  return adds_row ? reshape(result, ops::splice(result.shape(), 2, 1, {})) : result;
}

// The image is nchw, and the filter oihw. The bias may be absent.
Value convolve(ops::Conv2d op, Value image, Value filter, Value bias, const Target& target);

// A convolution over three axes, as a sum of one over two for each tap in depth. The depth joins the batch.
Value convolve_planes(ops::Conv2d op, Value image, Value filter, Value bias, const Target& target) {
  const ops::Axes swap_depth{0, 2, 1, 3, 4};
  op.input_layout = InputLayout::nchw;
  op.filter_layout = Conv2dFilterLayout::oihw;
  const Value whole = ir::apply(op, {image, filter, bias});
  const ops::Slide slide = window_of(whole.node())[0];
  const Shape shape = ops::sizes_of(whole, swap_depth);
  image = ir::apply(ops::Pad{{0, slide.before, 0, 0, 0}, {0, slide.after, 0, 0, 0}}, {transpose(image, swap_depth)});
  if (op.padding) op.padding = ops::splice(*op.padding, 0, 2, {});
  if (op.strides) op.strides->erase(op.strides->begin());
  if (op.dilations) op.dilations->erase(op.dilations->begin());
  Value sum;
  for (int64_t tap = 0; tap < slide.size.force(); ++tap) {
    const Value planes = slice(image, 1, tap * slide.dilation, shape[1], slide.stride);
    const Value batch = reshape(planes, ops::splice(planes.shape(), 0, 2, {shape[0] * shape[1]}));
    const Value term = convolve(op, batch, take(filter, 2, tap), sum ? Value() : bias, target);
    if (!term) return {};
    sum = sum ? sum + term : term;
  }
  return transpose(reshape(sum, shape), swap_depth);
}

Value convolve(ops::Conv2d op, Value image, Value filter, Value bias, const Target& target) {
  using enum Conv2dFilterLayout;
  const int64_t groups = op.groups;
  const bool is_depthwise = groups > 1 && same(filter.size(1), 1);
  op.filter_layout = target.layout == InputLayout::nchw ? oihw : (is_depthwise ? ihwo : ohwi);
  const Value whole = try_in_layout(op, {image, filter, bias}, target);
  if (!whole && image.rank() == 5) return convolve_planes(op, image, filter, bias, target);
  if (whole || groups == 1 || groups > max_split_groups) return whole;

  op.groups = 1;
  std::vector<Value> parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](Value operand, int axis) {
      const Dim count = operand.size(axis) / groups;
      return slice(operand, axis, count * group, count);
    };
    parts.push_back(convolve(op, share(image, 1), share(filter, 0), bias ? share(bias, 0) : bias, target));
    if (!parts.back()) return {};
  }
  return concat(std::move(parts), 1);
}

// The image is nchw. Padding that counts in an average can be made a part of it.
Value pool(ops::Pool2d op, Value image, const Target& target) {
  const Value whole = try_in_layout(op, {image}, target);
  if (whole || !op.counts_padding) return whole;
  ops::Pad pad{{0, 0}, {0, 0}};
  const Shape padding = op.padding.value_or(Shape());
  for (size_t entry = 0; entry < padding.size(); ++entry)
    (entry % 2 == 0 ? pad.beginning_padding : pad.ending_padding).push_back(padding[entry]);
  if (!same(padding, Shape(padding.size()))) image = ir::apply(std::move(pad), {image});
  op.padding.reset();
  op.counts_padding = false;
  return try_in_layout(op, {image}, target);
}

// An operand with an axis for each of `groups`, whose loops run in that order. A window's loop stands for its axis.
Value grouped(Value operand, const ir::IndexMap& map, const std::vector<ops::Axes>& groups) {
  ops::Axes order;
  Shape shape;
  for (const ops::Axes& loops : groups) {
    shape.emplace_back(1);
    for (const int loop : loops) {
      const auto mentions = [&](const ir::IndexExpr& index) {
        return std::ranges::count(index.terms, loop, &ir::Term::loop) > 0;
      };
      order.push_back(static_cast<int>(std::ranges::find_if(map, mentions) - map.begin()));
      shape.back() = shape.back() * operand.size(order.back());
    }
  }
  return reshape(transpose(operand, order), std::move(shape));
}

}  // namespace

Value change_layout(Value value, const Target& target) {
  const ir::Node& node = value.node();
  if (node.is_primitive() || target.accepts(node)) return {};
  const auto on_nchw = [&](InputLayout layout, const auto& apply) {
    const Value result = apply(relaid(value.operand(0), show(layout), "nchw"));
    return result ? relaid(result, "nchw", show(layout)) : result;
  };
  if (const ops::Pool2d* op = node.as<ops::Pool2d>()) {
    return on_nchw(op->layout, [&](Value image) { return pool(*op, image, target); });
  }
  if (const auto* op = node.as<ops::Conv2d>()) {
    const Value filter = relaid(value.operand(1), show(op->filter_layout), "oihw");
    return on_nchw(op->input_layout,
                   [&](Value image) { return convolve(*op, image, filter, value.operand(2), target); });
  }
  if (node.as<ops::ConvTranspose2d>() == nullptr) return {};
  ops::ConvTranspose2d op = *node.as<ops::ConvTranspose2d>();
  const Value filter = relaid(value.operand(1), show(op.filter_layout), "oihw");
  using enum ConvTranspose2dFilterLayout;
  op.filter_layout = target.layout == InputLayout::nchw ? iohw : ohwi;
  return on_nchw(op.input_layout,
                 [&](Value image) { return try_in_layout(op, {image, filter, value.operand(2)}, target); });
}

Value raise_convolution(Value value, const Target& target) {
  const auto* contract = value.as<ir::Contract>();
  const std::optional<ir::ConvolutionRoles> roles = contract != nullptr ? infer_convolution(*contract) : std::nullopt;
  if (!roles) return {};
  const Shape& sizes = contract->loops.sizes;
  ops::Conv2d op{.strides = ops::Integers(), .dilations = ops::Integers()};
  ops::Axes result_loops = joined(joined(roles->batch, roles->depth), roles->output_channel);
  std::vector<ops::Axes> image_axes{roles->batch, joined(roles->depth, roles->input_channel)};
  std::vector<ops::Axes> filter_axes{joined(roles->depth, roles->output_channel), roles->input_channel};
  for (const ir::Window& window : roles->windows) {
    op.strides->push_back(window.stride);
    op.dilations->push_back(window.dilation);
    result_loops.push_back(window.image_loop);
    image_axes.push_back({window.image_loop});
    filter_axes.push_back({window.filter_loop});
  }
  const size_t common_axes = roles->depth.size() + roles->input_channel.size() + roles->windows.size();
  if (std::ssize(result_loops) != value.rank() || contract->lhs.size() != common_axes + roles->batch.size() ||
      contract->rhs.size() != common_axes + roles->output_channel.size()) {
    return {};
  }
  for (const int loop : roles->depth) op.groups *= sizes[loop].force();

  Value result = convolve(op, grouped(value.operand(0), contract->lhs, image_axes),
                          grouped(value.operand(1), contract->rhs, filter_axes), {}, target);
  if (!result) return {};
  // The image may be longer than the loops need.
  for (int index = 0; index < std::ssize(roles->windows); ++index) {
    result = slice(result, 2 + index, 0, sizes[roles->windows[index].image_loop]);
  }
  return view(reshape(result, ops::sizes_of(value, result_loops)), ir::loop_map(result_loops), value.shape());
}

}  // namespace weft::exporter
