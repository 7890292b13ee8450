// Quantisation, and matmuls and convolutions of quantised tensors. Those are sums in int32 of operands from which the
// zero points have been taken, so nothing saturates before the end.
#include "formats/onnx/importers/quantized.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/conversion.h"

namespace weft::onnx {
namespace {

constexpr TypeSet quantized_types = integer_types | float8_types;

bool is_single(Value parameter) { return parameter.rank() <= 1 && static_cast<bool>(product(parameter.shape()) == 1); }

// A scale or zero point as the operators take it: with the rank of `x`, and each entry serving an equal block.
Value per_block(Call& call, Value x, Value parameter) {
  const int64_t given_axis = call.integer("axis", 1);
  const int64_t block = call.integer("block_size", 0);
  check(block >= 0, "block_size is {}, but must not be negative", block);
  Shape shape(x.rank(), 1);
  const bool has_axis = given_axis >= -x.rank() && given_axis < x.rank();
  if (!has_axis) check(product(parameter.shape()) == 1, "axis {} is out of range for rank {}", given_axis, x.rank());
  if (!has_axis || is_single(parameter)) return reshape(parameter, shape);
  const int axis = resolve_axis(given_axis, x.rank());
  const ops::Argument named{parameter, "the scale or zero point"};
  if (block == 0) {
    ops::check_shape(named, {x.size(axis)});
    shape[axis] = x.size(axis);
    return reshape(parameter, shape);
  }
  ops::check_shape(named, ops::splice(x.shape(), axis, 1, {divide_up(x.size(axis), block)}));
  if (x.size(axis) % block == 0) return parameter;
  // The last block is short, so each element gets an entry of its own.
  const Value positions = iota(call.graph(), {x.size(axis)}, 0);
  return ops::gather(parameter, axis, positions / ops::size_like(positions, block));
}

Value zero_point_of(Call& call, Value x, Value scale, DataType quantized) {
  const Value given = call.optional_input(2, {quantized});
  return given ? per_block(call, x, given) : fill(call.graph(), Scalar::from_integer(quantized, 0), scale.shape());
}

// WebNN's operators have no 8-bit floats, for which each element gets a parameter of its own.
Value per_element(Value parameter, Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (same(parameter.size(axis), 1) || static_cast<bool>(parameter.size(axis) == x.size(axis))) continue;
    const Value places = positions(x.graph(), x.size(axis));
    parameter = ops::gather(parameter, axis, places / size_like(places, x.size(axis) / parameter.size(axis)));
  }
  return widened(parameter);
}

Results quantize_linear(Call& call) {
  const bool saturates = call.flag("saturate", true);
  const Value given = call.optional_input(2, quantized_types);
  const DataType type = type_attribute(call, "output_dtype", given ? given.type() : uint8);
  const DataType scale_type = call.input(1, float_types | TypeSet{int32}).type();
  const DataType precision = type_attribute(call, "precision", scale_type == int32 ? float64 : scale_type);
  const Value x = cast(call.input(0, number_types), precision);
  const Value scale = per_block(call, x, cast(call.input(1), precision));
  const Value zero_point = zero_point_of(call, x, scale, type);
  if (!float8_types.contains(type)) return ir::apply(ops::QuantizeLinear{}, {x, scale, zero_point});
  const Value y = widened(x) / per_element(scale, x) + cast(per_element(zero_point, x), widened(x).type());
  return saturates ? saturated(y, type) : cast(y, type);
}

Results dequantize_linear(Call& call) {
  const Value x = call.input(0, quantized_types);
  const DataType type = type_attribute(call, "output_dtype", call.input(1, float_types).type());
  const Value scale = per_block(call, x, cast(call.input(1), type));
  const Value zero_point = zero_point_of(call, x, scale, x.type());
  if (!is_float(x.type())) return ir::apply(ops::DequantizeLinear{}, {x, scale, zero_point});
  const Value factor = per_element(scale, x);
  return cast(cast(widened(x) - per_element(zero_point, x), factor.type()) * factor, type);
}

Results dynamic_quantize_linear(Call& call) {
  const auto [x, scale, zero_point] = quantize_dynamically(call.input(0, {float32}));
  return {x, scale, zero_point};
}

Results matmul_integer(Call& call) {
  return integer_matmul(call.input(0), call.optional_input(2), call.input(1), call.optional_input(3));
}

Value scale_input(Call& call, int position) { return cast(call.input(position, float_types), float32); }

Results qlinear_matmul(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(3);
  const Value sums = integer_matmul(a, call.input(2), b, call.input(5));
  return ir::apply(ops::Requantize{},
                   {sums, per_row(scale_input(call, 1), a), per_column(scale_input(call, 4), b),
                    cast(call.scalar_input(6, float_types), float32), call.scalar_input(7, byte_types)});
}

Value integer_convolution(Call& call, Value x, Value x_zero_point, Value w, Value w_zero_point, Value bias) {
  check(!x_zero_point || is_single(x_zero_point), "the input's zero point must have one element");
  return convolution(call, centred(x, per_channel(x_zero_point, 0, x)), centred(w, per_channel(w_zero_point, 0, w)),
                     bias);
}

Results conv_integer(Call& call) {
  return integer_convolution(call, call.input(0, byte_types), call.optional_input(2), call.input(1, byte_types),
                             call.optional_input(3), {});
}

Results qlinear_conv(Call& call) {
  const Value sums = integer_convolution(call, call.input(0, byte_types), call.input(2), call.input(3, byte_types),
                                         call.input(5), call.optional_input(8, {int32}));
  return ir::apply(ops::Requantize{},
                   {sums, call.scalar_input(1, {float32}), per_channel(call.input(4, {float32}), 1, sums),
                    call.scalar_input(6, {float32}), call.scalar_input(7, byte_types)});
}

Value per_line(Value parameter, Value matrix, int from_end) {
  if (!parameter || parameter.rank() <= 1) return per_channel(parameter, matrix.rank() - from_end, matrix);
  ops::check_stretches({parameter, "the scale or zero point"}, matrix.shape());
  return parameter;
}

}  // namespace

Value saturated(Value x, DataType type) {
  const double largest = type == float8_e4m3fn ? 448 : 57344;
  return cast(min(max(is_float(x.type()) ? widened(x) : cast(x, float32), -largest), largest), type);
}

Value per_channel(Value parameter, int axis, Value tensor) {
  if (!parameter) return parameter;
  if (is_single(parameter)) return reshape(parameter, {});
  check(axis >= 0 && axis < tensor.rank(), "{} takes only one scale and zero point", tensor.tensor_type());
  ops::check_shape({parameter, "the scale or zero point"}, {tensor.size(axis)});
  return along(parameter, axis, tensor.rank());
}

Value centred(Value x, Value zero_point) {
  if (!zero_point) return cast(x, int32);
  check(zero_point.type() == x.type(), "the zero point of {} is {}, but must have its type", x.tensor_type(),
        zero_point.tensor_type());
  return cast(x, int32) - cast(zero_point, int32);
}

Quantized quantize_dynamically(Value x) {
  const std::vector<Value> parts = ops::DynamicQuantize::lower({&x, 1});
  return {parts[0], parts[1], parts[2]};
}

Value per_row(Value parameter, Value a) { return per_line(parameter, a, 2); }
Value per_column(Value parameter, Value b) { return per_line(parameter, b, 1); }

Value integer_matmul(Value a, Value a_zero_point, Value b, Value b_zero_point) {
  check(byte_types.contains(a.type()) && byte_types.contains(b.type()), "{} and {} must be {}", a.tensor_type(),
        b.tensor_type(), byte_types);
  return numpy_matmul(centred(a, per_row(a_zero_point, a)), centred(b, per_column(b_zero_point, b)));
}

Family quantized_importers() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace weft::onnx
