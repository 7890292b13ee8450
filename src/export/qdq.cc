#include "export/qdq.h"

#include <algorithm>
#include <cmath>

#include "base/vectors.h"
#include "export/folding.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/fields.h"
#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/quantized.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"
#include "passes/byte_tables.h"
#include "passes/maps.h"

namespace weft::exporter {
namespace {

using ir::ScalarOp;
using ir::Value;
using Factors = std::vector<double>;  // One, or one for each channel.

Factors numbers_of(Value constant) {
  const Constant data = fold(cast(constant, float64));
  Factors all;
  for (int64_t index = 0; index < data.descriptor().element_count(); ++index) all.push_back(data.element(index).real());
  if (std::ranges::count(all, all.empty() ? 0 : all[0]) == std::ssize(all)) all.resize(std::min<size_t>(all.size(), 1));
  return all;
}

std::optional<double> single_number(Value value) {
  while (value.as<ir::View>() != nullptr && !value.as<ir::View>()->padding) value = value.operand(0);
  const Factors all = value.is_constant() ? numbers_of(value) : Factors();
  return all.size() == 1 ? std::optional(all[0]) : std::nullopt;
}

// The operation of a binary map or element-wise operator.
std::optional<ScalarOp> binary_op(Value value) {
  for (const ScalarOp op : {ScalarOp::add, ScalarOp::sub, ScalarOp::mul}) {
    const auto* map = value.as<ir::Map>();
    const bool is_map = map != nullptr && map->expression.length() == 3 && map->expression[2].op == op &&
                        map->expression[0].op == ScalarOp::operand;
    if (is_map || value.node().name() == info(op).name) return op;
  }
  return std::nullopt;
}

// int32(bytes) - zero, with a constant zero point.
std::optional<ops::QuantizedValue> as_centred(Value value) {
  std::optional<double> zero = 0;
  if (binary_op(value) == ScalarOp::sub) {
    zero = value.operand(1) ? single_number(value.operand(1)) : value.as<ir::Map>()->expression[1].literal.real();
    value = value.operand(0);
  }
  const Value bytes = passes::under_cast(value);
  if (!zero || !bytes || !passes::byte_types.contains(bytes.type()) ||
      Scalar::from_real(bytes.type(), *zero).real() != *zero)
    return std::nullopt;
  return ops::QuantizedValue{bytes, ops::per_tensor(1.0F, static_cast<int64_t>(*zero))};
}

Factors times(Factors factors, double by) {
  for (double& factor : factors) factor *= by;
  return factors;
}

// factors * integers, as operators on dequantised tensors. The factors run along `axis`. Nothing if the integers are
// computed in some other way. A product gives its first operand the scale `preferred`.
Value as_real(Value integers, const Factors& factors, int axis, double preferred, int depth = 0) {
  constexpr int deepest = 8;
  const auto inner = [&](size_t operand, const Factors& its, int its_axis) {
    return as_real(integers.operand(operand), its, its_axis, preferred, depth + 1);
  };
  const auto scaled = [&](Value stored, int64_t zero) {
    return ops::dequantized({stored, {{factors.begin(), factors.end()}, std::vector(factors.size(), zero), axis}});
  };
  const auto again = [&](std::vector<Value> operands) {
    return std::ranges::count(operands, Value()) > 0 ? Value()
                                                     : ir::apply(integers.node().operation, std::move(operands));
  };
  if (depth > deepest || factors.empty() || std::ranges::min(factors) < 0) return {};
  if (const std::optional<ops::QuantizedValue> bytes = as_centred(integers)) return scaled(bytes->value, bytes->zero());
  if (integers.is_constant()) return scaled(cast(integers, int32), 0);
  if (const auto axes = channel_axes(integers.node()); axes && (factors.size() == 1 || axes->first == axis)) {
    std::vector operands{inner(0, {preferred}, 0), inner(1, times(factors, 1 / preferred), axes->second)};
    if (integers.operand(2)) operands.push_back(inner(2, factors, integers.operand(2).rank() - 1));
    return again(operands);
  }
  const bool is_reshape = integers.as<ops::Reshape>() != nullptr || integers.as<ir::Reshape>() != nullptr;
  const bool keeps_channels = axis == integers.rank() - 1 && is_reshape && integers.operand(0).rank() > 0 &&
                              same(integers.shape().back(), integers.operand(0).shape().back());
  if (keeps_channels) return again({inner(0, factors, integers.operand(0).rank() - 1)});
  const std::optional<ScalarOp> op = integers.operand(1) ? binary_op(integers) : std::nullopt;
  if (op && (factors.size() == 1 || op != ScalarOp::mul)) {
    const auto side = [&](size_t at, const Factors& its) {
      const Value x = integers.operand(at);
      const int its_axis = axis - (integers.rank() - x.rank());
      return its.size() == 1 || (its_axis >= 0 && same(x.size(its_axis), std::ssize(its))) ? inner(at, its, its_axis)
                                                                                           : Value();
    };
    const Value a = side(0, op == ScalarOp::mul ? Factors{1} : factors);
    const Value b = side(1, factors);
    return a && b ? ops::apply_named(info(*op).name, {a, b}) : Value();
  }
  if (factors.size() > 1) return {};
  if (is_reshape) return again({inner(0, factors, 0)});
  if (const auto* reduce = integers.as<ops::Reduce>(); reduce != nullptr && reduce->kind == ops::Reduction::sum) {
    // TOSA sums over one axis at a time.
    ops::Reduce whole = *reduce;
    Value x = integers.operand(0);
    for (; x.node().name() == "reduceSum" && x.rank() == x.operand(0).rank() && whole.keep_dimensions && whole.axes &&
           x.as<ops::Reduce>()->axes;
         x = x.operand(0))
      whole.axes = joined(*x.as<ops::Reduce>()->axes, *whole.axes);
    const ops::Axes axes = whole.axes.value_or(ops::axis_range(0, x.rank()));
    whole.kind = ops::Reduction::mean;
    x = as_real(x, times(factors, static_cast<double>(product(ops::sizes_of(x, axes)).force())), 0, preferred,
                depth + 1);
    return x ? ir::apply(whole, {x}) : x;
  }
  const auto* rescale = integers.as<ops::Rescale>();
  if (rescale == nullptr || rescale->type != int32) return {};
  const std::optional<double> multiplier = single_number(integers.operand(1));
  const std::optional<double> shift = single_number(integers.operand(2));
  if (!multiplier || !shift) return {};
  const Value centred = ops::centred({integers.operand(0), ops::per_tensor(1, rescale->input_zero)});
  return as_real(centred, times(factors, std::ldexp(*multiplier, -static_cast<int>(*shift))), 0, preferred, depth + 1);
}

Value recover_requantization(Value value, const ir::Uses&) {
  if (value.as<ops::Requantize>() == nullptr || !value.operand(2).is_constant()) return {};
  const Value sums = value.operand(0);
  const std::optional<double> left = single_number(value.operand(1));
  const std::optional<double> scale = single_number(value.operand(3));
  const std::optional<double> zero = single_number(value.operand(4));
  const ir::Shape& shape = value.operand(2).shape();
  const auto wide = std::ranges::find_if(shape, [](ir::Dim size) { return !same(size, 1); });
  const int axis = sums.rank() - static_cast<int>(shape.end() - wide);
  if (!left || !scale || !zero || *left <= 0 || (wide != shape.end() && !same(product(shape), *wide))) return {};
  const Value real = as_real(sums, times(numbers_of(value.operand(2)), *left), axis, *left);
  return real ? ops::quantized(real, ops::per_tensor(static_cast<float>(*scale), static_cast<int64_t>(*zero)),
                               value.type())
              : real;
}

Value recover_rescale(Value value, const ir::Uses&) {
  if (!passes::byte_types.contains(value.type())) return {};
  if (const auto* average = value.as<ops::IntegerAverage>()) {
    const Value real = ops::dequantized({value.operand(0), ops::per_tensor(1, average->input_zero)});
    return ops::quantized(ir::apply(average->pooling, {real}), ops::per_tensor(1, average->output_zero), value.type());
  }
  const auto* rescale = value.as<ops::Rescale>();
  if (rescale == nullptr || !value.operand(1).is_constant() || !value.operand(2).is_constant() ||
      value.operand(1).rank() > 1 || value.operand(2).rank() > 1)
    return {};
  const Value shifts = cast(value.operand(2), float64);
  const Factors factors = numbers_of(cast(value.operand(1), float64) * map(ScalarOp::pow, {0.5, shifts}));
  const Value centred = ops::centred({value.operand(0), ops::per_tensor(1, rescale->input_zero)});
  Value real = as_real(centred, factors, value.rank() - 1, 1);
  // LiteRT has no shift of the 64 bits that the exact product takes.
  if (!real && !factors.empty())
    real = cast(centred, float32) * cast(cast(value.operand(1), float64) * map(ScalarOp::pow, {0.5, shifts}), float32);
  return real ? ops::quantized(real, ops::per_tensor(1, rescale->output_zero), value.type()) : real;
}

bool has_constant_matrix(Value value) {
  return value.as<ops::Matmul>() != nullptr && value.operand(1).is_constant() && value.operand(1).rank() == 2;
}

Value dense_layer(Value value, Value bias) {
  const Value x = value.operand(0);
  const Value rows = reshape(x, {product(std::span(x.shape()).first(x.rank() - 1)), x.shape().back()});
  const Value sums = ir::apply(ops::Gemm{.b_transpose = true}, {rows, transpose(value.operand(1), {1, 0}), bias});
  return reshape(sums, value.shape());
}

Value fuse_bias(Value value, const ir::Uses& uses) {
  if (binary_op(value) != ScalarOp::add || !value.operand(1) || value.type() != float32) return {};
  const int side = value.operand(0).is_constant() ? 1 : 0;
  const Value sums = value.operand(side);
  const auto axes = channel_axes(sums.node());
  if (!axes || !uses.is_single(sums) || sums.operand(2) || !same(sums.shape(), value.shape())) return {};
  const Value bias = per_channel(value.operand(1 - side), sums.shape(), axes->first);
  if (!bias) return {};
  if (sums.as<ops::Matmul>() != nullptr) return has_constant_matrix(sums) ? dense_layer(sums, bias) : Value();
  if (const auto* gemm = sums.as<ops::Gemm>(); gemm != nullptr && gemm->beta != 1) return {};
  return ir::apply(sums.node().operation, {sums.operand(0), sums.operand(1), bias});
}

Value as_dense_layer(Value value, const ir::Uses&) {
  if (value.type() != float32) return {};
  if (has_constant_matrix(value)) return dense_layer(value, {});
  const auto* gemm = value.as<ops::Gemm>();
  if (gemm == nullptr || gemm->alpha != 1 || gemm->beta != 1) return {};
  Value bias = value.operand(2);
  if (gemm->b_transpose && !gemm->a_transpose && (!bias || same(bias.shape(), {value.size(1)}))) return {};
  if (bias) bias = per_channel(bias, value.shape(), 1);
  if (value.operand(2) && !bias) return {};
  const auto turned = [](Value x, bool turns) { return turns ? transpose(x, {1, 0}) : x; };
  return ir::apply(ops::Gemm{.b_transpose = true},
                   {turned(value.operand(0), gemm->a_transpose), turned(value.operand(1), !gemm->b_transpose), bias});
}

}  // namespace

Value spell_out(Value value) {
  const auto* op = value.as<ops::Quantized>();
  return op != nullptr ? op->in_real_numbers(value.node().operands) : Value();
}

const ir::Rule recover_requantized{"recover_requantized", recover_requantization};
const ir::Rule recover_rescaled{"recover_rescaled", recover_rescale};
const ir::Rule fuse_biases{"fuse_biases", fuse_bias};
const ir::Rule as_dense_layers{"as_dense_layers", as_dense_layer};

std::optional<Quantization> quantization_of(const ir::Node& node) {
  if (node.as<ops::QuantizeLinear>() == nullptr && node.as<ops::DequantizeLinear>() == nullptr) return std::nullopt;
  const Value scale = node.operands[1];
  if (scale.type() != float32 || !scale.is_constant() || !node.operands[2].is_constant()) return std::nullopt;
  const Factors scales = numbers_of(scale);
  const Factors zeros = numbers_of(node.operands[2]);
  const auto is_usable = [](double each) { return std::isnormal(static_cast<float>(each)) && each > 0; };
  if (scales.empty() || !std::ranges::all_of(scales, is_usable)) return std::nullopt;
  Quantization found{{scales.begin(), scales.end()}, {zeros.begin(), zeros.end()}};
  const size_t count = std::max(scales.size(), zeros.size());
  if (count == 1) return found;
  found.scales.resize(count, found.scales[0]);
  found.zero_points.resize(count, found.zero_points[0]);
  for (; found.axis < scale.rank(); ++found.axis) {
    if (same(scale.size(found.axis), static_cast<int64_t>(count)) &&
        same(scale.size(found.axis), node.operands[0].size(found.axis)))
      return found;
  }
  return std::nullopt;
}

Value per_channel(Value constant, const ir::Shape& shape, int axis) {
  if (!constant.is_constant() || constant.rank() > std::ssize(shape) || !shape[axis].is_static()) return {};
  const int own = axis - (static_cast<int>(shape.size()) - constant.rank());
  const ir::Dim count = product(constant.shape());
  if (!same(count, own >= 0 ? constant.size(own) : 1)) return {};
  return broadcast(reshape(constant, {count}), {shape[axis]});
}

std::optional<std::pair<int, int>> channel_axes(const ir::Node& node) {
  const int rank = node.results.empty() ? 0 : static_cast<int>(node.results[0].shape.size());
  const auto of_convolution = [&](const auto& op) {
    return std::pair(ops::image_layout(op.input_layout, rank).channel,
                     ops::Layout(ops::show(op.filter_layout), rank).outer);
  };
  if (const auto* op = node.as<ops::Conv2d>()) return of_convolution(*op);
  if (const auto* op = node.as<ops::ConvTranspose2d>(); op != nullptr && op->groups == 1) return of_convolution(*op);
  if (const auto* op = node.as<ops::Gemm>()) return std::pair(1, op->b_transpose ? 0 : 1);
  if (node.as<ops::Matmul>() != nullptr) return std::pair(rank - 1, node.operands[1].rank() - 1);
  return std::nullopt;
}

}  // namespace weft::exporter
