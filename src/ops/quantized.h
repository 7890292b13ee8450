// An operator on quantised tensors, as TensorFlow Lite has them. It has two readings:
//
//   in real numbers    quantize(clamp(operation(dequantize(a), dequantize(b), ...)))
//   in integers        what TensorFlow Lite's reference kernel computes, which is within a step or so of that
//
// It lowers to the second, so engines run that and TOSA holds that. Formats that spell quantisation out get the first.
#pragma once

#include <limits>

#include "ops/operator.h"
#include "weft/quantization.h"

namespace weft::ops {

// A tensor with what its integers stand for. One of floats has no scales, and one that is absent no value.
struct QuantizedValue {
  Value value{};
  Quantization quantization{};

  bool is_quantized() const { return !quantization.scales.empty(); }
  float scale() const { return quantization.scales[0]; }
  int64_t zero() const { return quantization.zero_points[0]; }
};

inline Quantization per_tensor(float scale, int64_t zero_point) { return {{scale}, {zero_point}}; }

struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const Bounds&) const = default;
};

// A bias is the third operand. Its scale is the product of the others', whatever it says.
struct Quantized {
  static const ir::Definition definition;
  ir::Operation operation;
  DataType type = int8;
  Quantization result{};  // For the whole tensor, or none if `type` is a float.
  Bounds bounds{};
  // `apply` fills these in.
  std::vector<Quantization> quantizations{};
  Shape shape{};

  // Throws if `operation` would.
  Value apply(const std::vector<QuantizedValue>& operands) const;

  QuantizedValue operand(Operands operands, size_t position) const;
  // The bounds as integers of the result.
  std::pair<int64_t, int64_t> limits() const;
  Value in_real_numbers(Operands operands) const;

  std::vector<TensorType> infer(Operands) const { return {{type, shape}}; }
  std::vector<Value> lower(Operands operands) const;
  void add_to(ir::Key& key) const;
};

// dequantizeLinear, or the value itself if it is not quantised.
Value dequantized(const QuantizedValue& x);
// quantizeLinear, which rounds ties to even.
Value quantized(Value real, const Quantization& quantization, DataType type);
// x - zero_point
Value centred(const QuantizedValue& x, DataType type = int32);
Value bounded(Value real, Bounds bounds);
// From float32 to the nearest int32, with ties away from zero.
Value rounded_away(Value real);

}  // namespace weft::ops
