// Changing the type of elements.
#pragma once

#include "ops/operator.h"

namespace weft::ops {

// By the rules of base/scalar.h.
struct Cast {
  DataType data_type = float32;

  static constexpr Signature signature =
      Signature("cast", {{"input", stored_types}}).giving(stored_types, any_rank).without_arithmetic();
  static constexpr std::tuple fields{Field{"dataType", &Cast::data_type, FieldUse::argument}};
  static const Definition definition;
  TensorType infer(Argument input) const { return {data_type, input.shape()}; }
  Value lower(Value input) const;
};

inline constexpr Types quantized_types{integer_types, packed_types | TypeSet{int8, uint8, int32, uint32}};

// roundEven(input / scale) + zeroPoint, saturated. In this and the next, scale and zeroPoint have the input's rank, and
// each of their entries serves a block of equal size.
struct QuantizeLinear {
  static constexpr Signature signature =
      Signature("quantizeLinear", {{"input", floats}, {"scale", type_of("input")}, {"zeroPoint", quantized_types}})
          .giving(type_of("zeroPoint"), any_rank);
  static const Definition definition;
  TensorType infer(Argument input, Argument scale, Argument zero_point) const;
  Value lower(Value input, Value scale, Value zero_point) const;
};

// (input - zeroPoint) * scale
struct DequantizeLinear {
  static constexpr Signature signature =
      Signature("dequantizeLinear", {{"input", quantized_types}, {"scale", floats}, {"zeroPoint", type_of("input")}})
          .giving(type_of("scale"), any_rank);
  static const Definition definition;
  TensorType infer(Argument input, Argument scale, Argument zero_point) const;
  Value lower(Value input, Value scale, Value zero_point) const;
};

// roundEven(float32(sums) * (a_scale * b_scale / scale)) + zero_point, saturated, of those five operands, which
// broadcast. It ends ONNX's QLinearConv and its kin. This and the next are internal operators.
struct Requantize {
  static const ir::Definition definition;
  static std::vector<TensorType> infer(Operands operands);
  static std::vector<Value> lower(Operands operands);
  static void add_to(ir::Key&) {}
};

// Gives float32 as uint8, and the scalar scale and zero point that spread its range and 0 over those.
struct DynamicQuantize {
  static const ir::Definition definition;
  static std::vector<TensorType> infer(Operands operands) { return {{uint8, operands[0].shape()}, {float32}, {uint8}}; }
  static std::vector<Value> lower(Operands operands);
  static void add_to(ir::Key&) {}
};

Family conversion_family();

}  // namespace weft::ops
