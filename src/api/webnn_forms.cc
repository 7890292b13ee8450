#include "api/webnn_forms.h"

#include "export/windows.h"
#include "ir/build.h"
#include "ops/convolution.h"
#include "ops/fields.h"
#include "ops/lowering.h"
#include "ops/pooling.h"
#include "ops/shaping.h"
#include "ops/slicing.h"

namespace weft {
namespace {

using ir::Value;

constexpr int row_axis = 2;

template <class Op>
Value on_one_row(Op op, std::vector<Value> operands) {
  exporter::add_row_axis(op);
  for (Value& operand : operands) {
    if (operand && operand.rank() == 3) operand = ir::apply(ops::Unsqueeze{{row_axis}}, {operand});
  }
  return ir::apply(ops::Squeeze{ops::Axes{row_axis}}, {ir::apply(std::move(op), std::move(operands))});
}

// Padding that counts in an average is part of the image.
Value padded_first(ops::Pool2d op, Value image) {
  ops::Pad pad{{0, 0}, {0, 0}};
  for (size_t entry = 0; op.padding && entry < op.padding->size(); ++entry) {
    (entry % 2 == 0 ? pad.beginning_padding : pad.ending_padding).push_back((*op.padding)[entry]);
  }
  if (op.padding && !same(*op.padding, ir::Shape(op.padding->size()))) image = ir::apply(pad, {image});
  op.padding.reset();
  op.counts_padding = false;
  return ir::apply(std::move(op), {image});
}

// A convolution over three axes is a sum of one over two for each tap in depth, with the depth as more of the batch.
Value plane_by_plane(ops::Conv2d op, const ir::Node& node) {
  const auto in_order = [](const ops::Layout& axes) {
    return ops::Axes{axes.outer, axes.spatial[0], axes.channel, axes.spatial[1], axes.spatial[2]};
  };
  const ops::Axes order = in_order(ops::image_layout(op.input_layout, 5));
  const ops::Slide slide = exporter::window_of(node)[0];
  const ir::Shape shape = ops::sizes_of(Value(node), order);
  const Value filter = transpose(node.operands[1], in_order(ops::Layout(ops::show(op.filter_layout), 5)));
  const Value image =
      ir::apply(ops::Pad{{0, slide.before, 0, 0, 0}, {0, slide.after, 0, 0, 0}}, {transpose(node.operands[0], order)});
  if (op.padding) op.padding = ops::splice(*op.padding, 0, 2, {});
  if (op.strides) op.strides->erase(op.strides->begin());
  if (op.dilations) op.dilations->erase(op.dilations->begin());
  op.input_layout = InputLayout::nchw;
  op.filter_layout = Conv2dFilterLayout::oihw;

  Value sum;
  for (int64_t tap = 0; tap < slide.size.force(); ++tap) {
    const Value planes = slice(image, 1, tap * slide.dilation, shape[1], slide.stride);
    const Value batch = reshape(planes, ops::splice(planes.shape(), 0, 2, {shape[0] * shape[1]}));
    const Value term = ir::apply(op, {batch, take(filter, 1, tap), sum ? Value() : Value(node).operand(2)});
    sum = sum ? sum + term : term;
  }
  return view(reshape(sum, shape), ir::loop_map(order), node.results[0].shape);
}

template <class Convolution>
Value nearer_convolution(const Convolution& op, const ir::Node& node) {
  const bool has_one_axis_last = node.operands[0].rank() == 3 && op.input_layout == InputLayout::nchw &&
                                 op.filter_layout == Convolution().filter_layout;
  return has_one_axis_last ? on_one_row(op, node.operands) : Value();
}

}  // namespace

Value nearer_to_webnn(const ir::Node& node) {
  if (const auto* op = node.as<ops::Conv2d>()) {
    return node.operands[0].rank() == 5 ? plane_by_plane(*op, node) : nearer_convolution(*op, node);
  }
  if (const auto* op = node.as<ops::ConvTranspose2d>()) return nearer_convolution(*op, node);
  if (!node.name().ends_with("Pool2d")) return {};
  const auto& op = *static_cast<const ops::Pool2d*>(node.operation.options());
  if (op.layout != InputLayout::nchw) return {};
  if (op.counts_padding) return padded_first(op, node.operands[0]);
  return node.operands[0].rank() == 3 ? on_one_row(op, node.operands) : Value();
}

}  // namespace weft
