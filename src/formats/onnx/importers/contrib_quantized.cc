// ONNX Runtime's quantised operators, in the domain com.microsoft.
#include "base/arithmetic.h"
#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/quantized.h"
#include "formats/onnx/importers/shared.h"
#include "ops/block_codes.h"
#include "ops/conversion.h"
#include "ops/normalization.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/slicing.h"
#include "passes/maps.h"

namespace weft::onnx {
namespace {

// Weights in blocks

int bits_attribute(Call& call) {
  const int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorKind::unsupported, "bits is {}; expected 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

// Along `axis`, each scale and zero point serves `block` codes. There may be more zero points than scales.
Value dequantized_blocks(Value codes, Value scales, Value zero_points, int axis, Dim block) {
  const Dim count = divide_up(codes.size(axis), block);
  const Shape shape = splice(codes.shape(), axis, 1, {count});
  ops::check_shape({scales, "scales"}, shape);
  const auto spread = [&](Value parameter) {
    const Value copies =
        broadcast(with_new_axis(cast(parameter, float32), axis + 1), splice(shape, axis + 1, 0, {block}));
    return slice(reshape(copies, splice(shape, axis, 1, {count * block})), axis, 0, codes.size(axis));
  };
  if (zero_points.rank() == 0) return (cast(codes, float32) - cast(zero_points, float32)) * spread(scales);
  check(zero_points.rank() == codes.rank() ? zero_points.size(axis) >= count : false,
        "zero_points does not fit scales ({})", scales.tensor_type());
  zero_points = slice(zero_points, axis, 0, count);
  ops::check_shape({zero_points, "zero_points"}, shape);
  return (cast(codes, float32) - spread(zero_points)) * spread(scales);
}

Value middle_code(Call& call, int bits) {
  return fill(call.graph(), Scalar::from_integer(float32, 1 << (bits - 1)), {});
}

// A projection that a model leaves out has empty weights, and gives only its bias.
Value omitted_projection(Call& call, Dim depth, Dim columns) {
  for (const int position : {2, 3}) call.optional_input(position);
  const Value a = call.input(0);
  check(a.rank() > 0 ? a.shape().back() == depth : false, "A ({}) must have {} columns", a.tensor_type(), depth);
  return plus(zeros_like(a, splice(a.shape(), a.rank() - 1, 1, {columns})), call.optional_input(5));
}

Results matmul_nbits(Call& call) {
  // The least that will do: 1 is float32, 2 and 3 are narrow floats, and 4 is int8.
  const bool allows_int8 = call.integer("accuracy_level", 0) == 4;
  if (call.flag("weight_prepacked"))
    fail(ErrorKind::unsupported, "weights that are packed for a GPU are not supported");
  const Value a = call.input(0, float_types);
  const int bits = bits_attribute(call);
  const Dim depth = call.required<int64_t>("K");
  const Dim columns = call.required<int64_t>("N");
  const Dim block = call.required<int64_t>("block_size");
  check(depth > 0 && columns > 0 && block > 0, "K, N and block_size must be 1 or more");
  if (product(call.input(1, {uint8}).shape()) == 0) return omitted_projection(call, depth, columns);
  const auto by_column = [&](Value x) {
    check(product(x.shape()) % columns == 0, "{} does not divide into {} columns", x.tensor_type(), columns);
    return reshape(x, {columns, product(x.shape()) / columns});
  };
  const Dim blocks = divide_up(depth, block);
  Value bytes = by_column(call.input(1, {uint8}));
  check(bytes.size(1) * (8 / bits) == blocks * block, "B ({}) does not fit K, N and block_size",
        call.input(1).tensor_type());
  const Value scales = by_column(call.input(2, float_types));
  ops::check_shape({scales, "scales"}, {columns, blocks});
  Value zero_points = call.optional_input(3) ? by_column(call.input(3)) : Value();
  if (zero_points) {
    if (zero_points.type() == uint8) zero_points = ops::unpack_codes(zero_points, bits);
    check(zero_points.size(1) >= blocks, "zero_points does not fit scales ({})", scales.tensor_type());
    zero_points = slice(zero_points, 1, 0, blocks);
  }
  if (bits == 2) {  // Kernels take them as codes of 4 bits.
    const Value codes = ops::unpack_codes(bytes, bits);
    bytes = slice(codes, 1, 0, bytes.size(1) * 2, 2) + slice(codes, 1, 1, bytes.size(1) * 2, 2) * 16.0;
    if (!zero_points) zero_points = fill(call.graph(), Scalar::from_integer(uint8, 2), scales.shape());
  }
  const Value weights =
      ir::apply(ops::DequantizeBlocks{std::max(bits, 4), depth.example(), allows_int8}, {bytes, scales, zero_points});
  return cast(plus(numpy_matmul(widened(a), transposed(weights)), widened(call.optional_input(5))), a.type());
}

// The two types of bitsandbytes: FP4, and NF4, whose levels are quantiles of the normal distribution.
Value bnb4_levels(Value codes, int64_t type) {
  if (type == 0) {
    return looked_up(codes, {0, 0.0625, 8, 12, 4, 6, 2, 3, 0, -0.0625, -8, -12, -4, -6, -2, -3}) / 12.0;
  }
  check(type == 1, "quant_type is {}, but must be 0 or 1", type);
  return looked_up(codes, {-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
                           0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1});
}

// The blocks run on from one row of weights into the next, and the first code of a byte is its higher.
Results matmul_bnb4(Call& call) {
  call.ignore("training_mode");
  // It serves training, and ONNX Runtime's CPU kernel does not do as its schema says.
  if (!call.flag("transB", true)) fail(ErrorKind::unsupported, "transB is 0, which is not supported");
  const Value a = call.input(0, float_types);
  const Shape shape{call.required<int64_t>("N"), call.required<int64_t>("K")};
  const Dim block = call.required<int64_t>("block_size");
  check(shape[0] > 0 && shape[1] > 0 && block > 0, "K, N and block_size must be 1 or more");
  const Dim count = product(shape);
  const Value bytes = flat(call.input(1, {uint8}));
  ops::check_shape({bytes, "B"}, {divide_up(count, 2)});
  const Value codes = flat(ir::apply(ops::Reverse{Axes{1}}, {ops::unpack_codes(with_new_axis(bytes, 1), 4)}));
  const Value levels = bnb4_levels(slice(codes, 0, 0, count), call.required<int64_t>("quant_type"));
  const Value weights =
      reshape(dequantized_blocks(levels, flat(call.input(2, {a.type()})), zeros_like(levels, {}), 0, block), shape);
  return cast(numpy_matmul(widened(a), transposed(weights)), a.type());
}

// Only the rows that are gathered are dequantised. Unlike in Gather, an index out of range gives zeros.
Results gather_block_quantized(Call& call) {
  const Value data = call.input(0, {int4, uint4, uint8});
  const Value indices = call.input(1, index_types);
  const int axis = resolve_axis(call.integer("gather_axis", 0), data.rank());
  const int block_axis = resolve_axis(call.integer("quantize_axis", 1), data.rank());
  const Dim block = call.integer("block_size", 128);
  check(block > 0, "block_size is {}, but must be 1 or more", block);
  const int bits = bits_attribute(call);
  const bool gathers_first = axis != block_axis && axis != data.rank() - 1;
  const auto rows = [&](int position) {
    Value x = ranked_input(call, position, data.rank());
    if (gathers_first) x = ops::gather(x, axis, indices);
    return x.type() == uint8 ? ops::unpack_codes(x, bits) : x;
  };
  const Value zero_points =
      call.optional_input(3) ? rows(3) : (data.type() == uint8 ? middle_code(call, bits) : zeros_like(indices, {}));
  const int moved = gathers_first && block_axis > axis ? block_axis + indices.rank() - 1 : block_axis;
  const Value y = dequantized_blocks(rows(0), rows(2), zero_points, moved, block);
  const Value picked = gathers_first ? y : ops::gather(y, axis, indices);
  const Dim count = (gathers_first ? data : y).size(axis);
  const Value wide = cast(indices, int64);
  const Value is_valid = both(is_at_most(size_like(wide, -count), wide), is_less(wide, size_like(wide, count)));
  const Value kept = broadcast(is_valid, picked.shape(), axis_range(axis, axis + indices.rank()));
  return cast(select(kept, picked, 0.0), call.input(2, float_types).type());
}

// int8 matmuls

// Both scales broadcast to the product, so a vector has an entry for each of its columns, even if it is A's. ONNX
// Runtime makes these operators from a MatMulInteger and a Mul, and does not know which factor of the scale came from
// which operand.
Value scaled_matmul(const Quantized& a, const Quantized& b, Value bias) {
  const Value sums = cast(integer_matmul(a.x, a.zero_point, b.x, b.zero_point), float32);
  const auto fitted = [&](Value scale, std::string_view name) {
    while (scale.rank() > sums.rank() && static_cast<bool>(scale.size(0) == 1)) scale = take(scale, 0, 0);
    ops::check_stretches({scale, name}, sums.shape());
    return scale;
  };
  return plus(apply_named("mul", {sums, apply_named("mul", {fitted(a.scale, "a_scale"), fitted(b.scale, "b_scale")})}),
              bias);
}

Results matmul_integer_to_float(Call& call) {
  const auto scale = [&](int position) { return widened(call.input(position, {float32, float16})); };
  const Value y = scaled_matmul({call.input(0), scale(2), optional_scalar_input(call, 4)},
                                {call.input(1), scale(3), call.optional_input(5)}, widened(call.optional_input(6)));
  return cast(y, call.input(2).type());
}

Results dynamic_quantize_matmul(Call& call) {
  return scaled_matmul(quantize_dynamically(call.input(0, {float32})),
                       {call.input(1), call.input(2, {float32}), call.optional_input(3)}, call.optional_input(4));
}

Results qgemm(Call& call) {
  const Value a = call.flag("transA") ? transposed(ranked_input(call, 0, 2)) : ranked_input(call, 0, 2);
  const Value b = call.flag("transB") ? transposed(ranked_input(call, 3, 2)) : ranked_input(call, 3, 2);
  const Value sums = plus(integer_matmul(a, call.scalar_input(2), b, call.input(5)), call.optional_input(6, {int32}));
  const Value a_scale = call.scalar_input(1, {float32}) * call.real("alpha", 1);
  const Value b_scale = per_column(call.input(4, {float32}), b);
  if (!call.optional_input(7)) return cast(sums, float32) * (a_scale * b_scale);
  return ir::apply(ops::Requantize{},
                   {sums, a_scale, b_scale, call.scalar_input(7, {float32}), call.scalar_input(8, byte_types)});
}

// A matrix of bytes with a scale and a zero point for each row, as one block of codes. The other factor may be rounded.
Value dequantized_rows(Value bytes, Value scales, Value zero_points) {
  constexpr int64_t span = 32;
  const double offset = bytes.type() == int8 ? 128 : 0;
  const Shape rows{bytes.size(0), 1};
  const int64_t length = bytes.size(1).force();
  const Value codes =
      pad(cast(bytes, uint8) + offset, {0, 0}, {0, round_up(length, span) - length}, Scalar::from_integer(uint8, 0));
  const std::optional<int64_t> zero = passes::common_byte(zero_points);
  zero_points = zero ? fill(bytes.graph(), Scalar::from_real(uint8, static_cast<double>(*zero) + offset), rows)
                     : broadcast(cast(zero_points, uint8) + offset, rows);
  return ir::apply(ops::DequantizeBlocks{8, length, true}, {codes, broadcast(scales, rows), zero_points});
}

// Weights [directions, rows, length], with a scale and a zero point for each direction or each row.
Quantized lstm_weights(Call& call, int position, int parameters) {
  const Value stored = transposed(ranked_input(call, position, 3, byte_types));
  check(stored.size(0) > 0 && stored.size(0) <= 2 && stored.size(2) > 0,
        "the weights ({}) must have one or two directions, and some rows", call.input(position).tensor_type());
  const auto per_row = [&](Value x) {
    const Shape rows{stored.size(0), stored.size(1), 1};
    x = reshape(x, splice(Shape(3, 1), 0, std::min(x.rank(), 3), x.shape()));
    ops::check_stretches({x, "the scale or zero point"}, rows);
    return broadcast(x, rows);
  };
  return {stored, per_row(call.input(parameters, {float32})), per_row(call.input(parameters + 1, {stored.type()}))};
}

// The input is quantised as a whole. A backend may round the state, as it does for MatMulNBits at level 4.
Results dynamic_quantize_lstm(Call& call) {
  const auto [x, x_scale, x_zero_point] = quantize_dynamically(ranked_input(call, 0, 3, {float32}));
  const Quantized weights = lstm_weights(call, 1, 8);
  const Quantized recurrent = lstm_weights(call, 2, 10);
  std::vector<Value> directions(recurrent.x.size(0).force());
  for (int at = 0; at < std::ssize(directions); ++at) {
    directions[at] =
        dequantized_rows(take(recurrent.x, 0, at), take(recurrent.scale, 0, at), take(recurrent.zero_point, 0, at));
  }
  return lstm(
      call, ir::apply(ops::DequantizeLinear{}, {x, reshape(x_scale, Shape(3, 1)), reshape(x_zero_point, Shape(3, 1))}),
      ir::apply(ops::DequantizeLinear{}, {weights.x, weights.scale, weights.zero_point}), stack(directions, 0));
}

// Operators between a dequantisation and a quantisation

// The operands for quantizeLinear or dequantizeLinear of `x`: the scale at `position`, and perhaps the zero point after
// it.
std::vector<Value> with_parameters(Call& call, Value x, int position, DataType type) {
  const Shape single(x.rank(), 1);
  const Value zero_point = call.optional_input(position + 1)
                               ? reshape(call.scalar_input(position + 1, {type}), single)
                               : fill(call.graph(), Scalar::from_integer(type, 0), single);
  return {x, reshape(call.scalar_input(position, {float32}), single), zero_point};
}

Value real_input(Call& call, int position) {
  const Value x = call.input(position, byte_types);
  return ir::apply(ops::DequantizeLinear{}, with_parameters(call, x, position + 1, x.type()));
}

Value quantized_output(Call& call, Value y, int position, DataType type) {
  return ir::apply(ops::QuantizeLinear{}, with_parameters(call, y, position, type));
}

Importer quantized_binary(std::string_view name) {
  return [=](Call& call) {
    return quantized_output(call, apply_named(name, {real_input(call, 0), real_input(call, 3)}), 6,
                            call.input(0).type());
  };
}

Importer unary(Value (*compute)(Call&, Value)) {
  return
      [=](Call& call) { return quantized_output(call, compute(call, real_input(call, 0)), 3, call.input(0).type()); };
}

Value sigmoid(Call&, Value x) { return apply_named("sigmoid", {x}); }

Value leaky_relu(Call& call, Value x) {
  Activation activation("LeakyRelu");
  activation.alpha = call.real("alpha", 0.01F);
  return activation(x);
}

Value softmax(Call& call, Value x) {
  const int axis = resolve_axis(call.integer("axis", -1), x.rank());
  const int count = call.required<int64_t>("opset") < 13 ? x.rank() - axis : 1;
  const Shape merged = splice(x.shape(), axis, count, {product(std::span(x.shape()).subspan(axis, count))});
  return reshape(ir::apply(ops::Softmax{axis}, {reshape(x, merged)}), x.shape());
}

template <Value (*pool)(Call&, Value)>
Value in_either_layout(Call& call, Value x) {
  check(x.rank() >= 3, "X ({}) must have a batch, channels and at least one spatial axis", x.tensor_type());
  const int channels = call.flag("channels_last") ? x.rank() - 1 : 1;
  return move_axis(pool(call, move_axis(x, channels, 1)), 1, channels);
}

Value global_average_pool(Call&, Value x) {
  return ir::apply(ops::Reduce{ops::Reduction::mean, axis_range(2, x.rank()), true}, {x});
}

Results qlinear_concat(Call& call) {
  std::vector<Value> parts{real_input(call, 2)};
  for (int position = 5; position < call.input_count(); position += 3) parts.push_back(real_input(call, position));
  const int axis = resolve_axis(call.required<int64_t>("axis"), parts[0].rank());
  return quantized_output(call, ir::apply(ops::Concat{axis}, std::move(parts)), 0, call.input(2).type());
}

Results qlinear_where(Call& call) {
  const Value y = apply_named("where", {call.input(0, {boolean}), real_input(call, 1), real_input(call, 4)});
  return quantized_output(call, y, 7, call.input(1).type());
}

}  // namespace

Family contrib_quantized_importers() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
      {"com.microsoft.MatMulBnb4", matmul_bnb4},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", matmul_nbits},
      {"com.microsoft.QGemm", qgemm},
      {"com.microsoft.QLinearAdd", quantized_binary("add")},
      {"com.microsoft.QLinearAveragePool", unary(in_either_layout<average_pool>)},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", unary(in_either_layout<global_average_pool>)},
      {"com.microsoft.QLinearLeakyRelu", unary(leaky_relu)},
      {"com.microsoft.QLinearMul", quantized_binary("mul")},
      {"com.microsoft.QLinearSigmoid", unary(sigmoid)},
      {"com.microsoft.QLinearSoftmax", unary(softmax)},
      {"com.microsoft.QLinearWhere", qlinear_where},
  };
}

}  // namespace weft::onnx
