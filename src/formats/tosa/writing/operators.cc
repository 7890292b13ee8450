// The operators that TOSA has nearly as they are.
#include <algorithm>

#include "export/emit.h"
#include "formats/tosa/writing/emitter.h"
#include "ops/lowering.h"
#include "ops/reduction.h"

namespace weft::tosa::emitting {
namespace {

using exporter::options;
using ir::Node;
using ir::Value;

Handle zero_like(Emitter& out, Value beside) { return out.number(Scalar::from_integer(beside.type(), 0)); }

Handle finish(Emitter& out, const Node& node, const OperatorKind& kind, const std::vector<Handle>& inputs) {
  return out.apply(kind, inputs, carried_as(node.results[0].element), sizes_of(node.results[0].shape));
}

bool has_matmul(const Node& node) {
  const Value a = node.operands[0];
  const Value b = node.operands[1];
  return a.rank() == 3 && b.rank() == 3 && same(a.size(0), b.size(0));
}

Handle matmul(Emitter& out, const Node& node) {
  const Handle zero = zero_like(out, node.operands[0]);
  return finish(out, node, kind::MatMul{}, {out.handle(node.operands[0]), out.handle(node.operands[1]), zero, zero});
}

// Windows

int32_t attribute(ir::Dim number) { return exporter::checked_cast<int32_t>(number.force(), "a number of its window"); }

// Fills in the attributes, and gives the image cropped to where the last window ends: TOSA allows no rows or columns
// beyond that.
template <class Kind>
Handle slide_over(Emitter& out, const Node& node, const Handle& image, Kind& kind) {
  const ops::Window window = exporter::exact_window_of(node);
  Sizes used = image.shape;
  for (size_t index = 0; index < window.size(); ++index) {
    const ops::Slide& slide = window[index];
    used[1 + index] += std::min<int64_t>(slide.after.force(), 0);
    kind.pad[2 * index] = attribute(slide.before);
    kind.pad[2 * index + 1] = attribute(max(slide.after, 0));
    kind.stride[index] = attribute(slide.stride);
    if constexpr (requires { kind.kernel; }) kind.kernel[index] = attribute(slide.size);
    if constexpr (requires { kind.dilation; }) kind.dilation[index] = attribute(slide.dilation);
  }
  return out.slice(image, Sizes(used.size()), used);
}

// Some window must reach the image.
bool reaches_image(const Node& node) {
  const ops::Window window = exporter::exact_window_of(node);
  for (int index = 0; index < std::ssize(window); ++index) {
    if (node.operands[0].size(1 + index) + window[index].after <= 0) return false;
  }
  return true;
}

// Without `local_bound`, a device may use a method such as Winograd's, which spreads a large value's rounding error to
// results that do not depend on it.
template <class Kind>
Handle convolve(Emitter& out, const Node& node, Kind kind, const WindowOperands& given, const Sizes& filter_shape) {
  const DataType type = node.results[0].element;
  kind.local_bound = is_float(type);
  kind.acc_type = is_float(type) ? DType::fp32 : DType::int32;
  const Handle bias = given.bias ? out.handle(given.bias) : out.number(Scalar::from_integer(type, 0));
  return finish(out, node, kind,
                {given.image, out.handle(given.filter, filter_shape), bias, given.zero, given.other_zero});
}

template <class Kind>
Handle convolve_as(Emitter& out, const Node& node, WindowOperands given, const Sizes& filter_shape) {
  Kind kind;
  given.image = slide_over(out, node, given.image, kind);
  return convolve(out, node, kind, given, filter_shape);
}

bool has_convolution(const Node& node) {
  const auto& op = options<ops::Conv2d>(node);
  const Value filter = node.operands[1];
  const bool is_ordinary = op.filter_layout == Conv2dFilterLayout::ohwi && op.groups == 1 && filter.rank() >= 4;
  const bool is_depthwise =
      op.filter_layout == Conv2dFilterLayout::ihwo && same(filter.size(0), 1) && filter.rank() == 4;
  return op.input_layout == InputLayout::nhwc && (is_ordinary || is_depthwise) && reaches_image(node);
}

Handle convolution(Emitter& out, const Node& node, const WindowOperands& given) {
  const auto& op = options<ops::Conv2d>(node);
  const Sizes filter = sizes_of(node.operands[1].shape());
  if (op.filter_layout == Conv2dFilterLayout::ihwo) {
    return convolve_as<kind::DepthwiseConv2d>(out, node, given,
                                              {filter[1], filter[2], op.groups, filter[3] / op.groups});
  }
  return filter.size() == 4 ? convolve_as<kind::Conv2d>(out, node, given, filter)
                            : convolve_as<kind::Conv3d>(out, node, given, filter);
}

// Of a convolution whose image is nhwc.
kind::TransposeConv2d transposed_kind(const Node& node) {
  kind::TransposeConv2d kind;
  const ops::Window window = exporter::window_of(node);
  for (int index = 0; index < 2; ++index) {
    const ops::Slide& slide = window[index];
    const ir::Dim whole = (node.operands[0].size(1 + index) - 1) * slide.stride + slide.size;
    kind.out_pad[2 * index] = -attribute(slide.before);
    kind.out_pad[2 * index + 1] = attribute(Value(node).size(1 + index) - whole + slide.before);
    kind.stride[index] = attribute(slide.stride);
  }
  return kind;
}

bool has_transposed_convolution(const Node& node) {
  const auto& op = options<ops::ConvTranspose2d>(node);
  const auto fits = [](const ops::Slide& slide) {
    return slide.dilation == 1 && (max(slide.before, slide.after) < slide.size).is_certain();
  };
  return op.input_layout == InputLayout::nhwc && op.filter_layout == ConvTranspose2dFilterLayout::ohwi &&
         op.groups == 1 && node.operands[0].rank() == 4 && std::ranges::all_of(exporter::window_of(node), fits);
}

bool has_pooling(const Node& node) {
  const auto& op = options<ops::Pool2d>(node);
  const auto fits = [&](const ops::Slide& slide) {
    return slide.dilation == 1 && (max(slide.before, slide.after) < (op.counts_padding ? 1 : slide.size)).is_certain();
  };
  return op.layout == InputLayout::nhwc && node.operands[0].rank() == 4 &&
         std::ranges::all_of(exporter::exact_window_of(node), fits);
}

Handle float_window(Emitter& out, const Node& node) {
  const Handle zero = zero_like(out, node.operands[0]);
  return write_window(out, node,
                      {out.handle(node.operands[0]), Value(node).operand(1), Value(node).operand(2), zero, zero});
}

Handle max_pooling(Emitter& out, const Node& node) {
  kind::MaxPool2d kind;
  const Handle image = slide_over(out, node, out.handle(node.operands[0]), kind);
  return finish(out, node, kind, {image});
}

// Along axes

template <class Kind>
Handle reduction(Emitter& out, const Node& node) {
  Handle x = out.handle(node.operands[0]);
  for (const int axis : exporter::reduced_axes(node)) {
    if (x.shape[axis] == 1) continue;
    Sizes shape = x.shape;
    shape[axis] = 1;
    x = out.apply(Kind{.axis = axis}, {x}, x.type, shape);
  }
  return out.reshape(x, sizes_of(node.results[0].shape));
}

Handle arg_max(Emitter& out, const Node& node) {
  const int axis = options<ops::ArgMinMax>(node).axis;
  const Sizes shape = sizes_of(ops::reduced_shape(node.operands[0].shape(), {axis}, false));
  return out.reshape(out.apply(kind::ArgMax{.axis = axis}, {out.handle(node.operands[0])}, int32, shape),
                     sizes_of(node.results[0].shape));
}

struct Counterpart {
  TypeSet types;  // Of the first operand.
  Handle (*write)(Emitter&, const Node&);
  bool (*fits)(const Node&) = nullptr;
};

// float16 is left out where TOSA would accumulate in it.
const std::map<std::string_view, Counterpart>& counterparts() {
  constexpr TypeSet reals{float16, float32};
  constexpr TypeSet ordered = reals | TypeSet{int8, int16, int32, int64};
  static const std::map<std::string_view, Counterpart> table{
      {"matmul", {{float32}, matmul, has_matmul}},
      {"conv2d", {reals, float_window, has_convolution}},
      {"convTranspose2d", {reals, float_window, has_transposed_convolution}},
      {"averagePool2d", {reals, float_window, has_pooling}},
      {"maxPool2d", {reals | TypeSet{int8}, max_pooling, has_pooling}},
      {"reduceSum", {{float32, int32, int64}, reduction<kind::ReduceSum>}},
      {"reduceProduct", {{float32}, reduction<kind::ReduceProduct>}},
      {"reduceMax", {ordered, reduction<kind::ReduceMax>}},
      {"reduceMin", {ordered, reduction<kind::ReduceMin>}},
      {"argMax", {reals | TypeSet{int8}, arg_max}},
  };
  return table;
}

}  // namespace

bool has_operator(const Node& node) {
  return exporter::has_counterpart(counterparts(), node) || has_integer_operator(node);
}

Handle write_operator(Emitter& out, const Node& node) {
  return has_integer_operator(node) ? write_integer_operator(out, node)
                                    : counterparts().at(node.name()).write(out, node);
}

bool has_window(const Node& node) {
  return node.as<ops::Conv2d>() != nullptr
             ? has_convolution(node)
             : node.as<ops::ConvTranspose2d>() != nullptr && has_transposed_convolution(node);
}

Handle write_window(Emitter& out, const Node& node, const WindowOperands& operands) {
  if (node.as<ops::Conv2d>() != nullptr) return convolution(out, node, operands);
  if (node.as<ops::ConvTranspose2d>() != nullptr)
    return convolve(out, node, transposed_kind(node), operands, sizes_of(operands.filter.shape()));
  kind::AvgPool2d kind{.acc_type = is_float(operands.image.type) ? DType::fp32 : DType::int32};
  const Handle image = slide_over(out, node, operands.image, kind);
  return out.apply(kind, {image, operands.zero, operands.other_zero}, image.type, sizes_of(node.results[0].shape));
}

}  // namespace weft::tosa::emitting
