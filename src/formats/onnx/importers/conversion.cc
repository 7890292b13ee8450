// Casts, quantisation, and operators that pass their input on.
#include "ops/conversion.h"

#include "formats/onnx/importers/common.h"
#include "formats/onnx/tensor_reader.h"

namespace weft::onnx {
namespace {

Value cast_to(Call& call, DataType type) {
  // Both concern only 8-bit floats, which are refused by type.
  call.ignore("saturate");
  call.ignore("round_mode");
  return cast(call.input(0), type);
}

Results import_cast(Call& call) { return cast_to(call, data_type(call.required<int64_t>("to"))); }
Results cast_like(Call& call) { return cast_to(call, call.input(1).type()); }
Results identity(Call& call) { return call.input(0); }

Results dropout(Call& call) {
  const Value x = call.input(0);
  call.ignore("seed");
  call.ignore("ratio");
  call.optional_input(1);
  if (call.optional_input(2) && call.constant(2) != Scalar::from_integer(boolean, 0)) {
    fail(ErrorKind::unsupported, "training is not supported; training_mode must be a constant false");
  }
  return {x, fill(call.graph(), Scalar::from_integer(call.opset() < 10 ? x.type() : boolean, 1), x.shape())};
}

// The attribute's type, where 0 means none.
DataType type_attribute(Call& call, std::string_view name, DataType otherwise) {
  const int64_t code = call.integer(name, 0);
  return code == 0 ? otherwise : data_type(code);
}

// A scale or zero point as the operators take it: with the rank of `x`, and each entry serving an equal block.
Value per_block(Call& call, Value x, Value parameter) {
  const int64_t given_axis = call.integer("axis", 1);
  const int64_t block = call.integer("block_size", 0);
  check(block >= 0, "block_size is {}, but must not be negative", block);
  Shape shape(x.rank(), 1);
  if (Condition(parameter.rank() <= 1) && product(parameter.shape()) == 1) return reshape(parameter, shape);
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

template <class Op>
Value apply_quantized(Call& call, Value x, Value scale, DataType quantized) {
  const Value given = call.optional_input(2, {quantized});
  scale = per_block(call, x, scale);
  const Value zero_point =
      given ? per_block(call, x, given) : fill(call.graph(), Scalar::from_integer(quantized, 0), scale.shape());
  return ir::apply(Op{}, {x, scale, zero_point});
}

Results quantize_linear(Call& call) {
  call.ignore("saturate");
  const Value scale = call.input(1, float_types);
  const Value zero_point = call.optional_input(2, integer_types);
  const DataType precision = type_attribute(call, "precision", scale.type());
  return apply_quantized<ops::QuantizeLinear>(
      call, cast(call.input(0, number_types), precision), cast(scale, precision),
      type_attribute(call, "output_dtype", zero_point ? zero_point.type() : uint8));
}

Results dequantize_linear(Call& call) {
  const Value x = call.input(0, integer_types);
  const Value scale = call.input(1, float_types);
  const DataType type = type_attribute(call, "output_dtype", scale.type());
  return apply_quantized<ops::DequantizeLinear>(call, x, cast(scale, type), x.type());
}

}  // namespace

Family conversion_importers() {
  return {
      {"Cast", import_cast}, {"CastLike", cast_like}, {"DequantizeLinear", dequantize_linear},
      {"Dropout", dropout},  {"Identity", identity},  {"QuantizeLinear", quantize_linear},
  };
}

}  // namespace weft::onnx
