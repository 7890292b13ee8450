// Integer arithmetic as TOSA and TensorFlow Lite define it for hardware without floats. These are internal operators.
#pragma once

#include <limits>
#include <span>

#include "ops/pooling.h"

namespace weft::ops {

// multiplier / 2^shift
struct FixedPoint {
  int32_t multiplier = 0;
  int32_t shift = 31;

  // With a multiplier from 2^30 to 2^31 - 1, or 0 for what is below 2^-32. It ends at 2^28. Throws if `real` is
  // negative or NaN.
  static FixedPoint of(double real);
  double real() const;
};

// clamp(scale(x - input_zero, multipliers, shifts) + output_zero, low, high), saturated to `type`. ScalarOp::scale says
// how it rounds. The multipliers and the shifts are int32, and broadcast to x.
struct Rescale {
  static const ir::Definition definition;
  DataType type = int32;
  int64_t input_zero = 0;
  int64_t output_zero = 0;
  bool rounds_twice = true;
  int64_t low = std::numeric_limits<int32_t>::min();
  int64_t high = std::numeric_limits<int32_t>::max();

  // With one factor, or one for each position on the last axis.
  Value apply(Value x, std::span<const FixedPoint> factors) const;
  Value apply(Value x, double factor) const { return apply(x, std::array{FixedPoint::of(factor)}); }

  std::vector<TensorType> infer(Operands operands) const;
  // In int64, which every backend has.
  std::vector<Value> lower(Operands operands) const;
  // In int32, for an engine that has ScalarOp::scale. Nothing if x is wider.
  Value lower_to_scale(Operands operands) const;
  void add_to(ir::Key& key) const { key.add(type, input_zero, output_zero, rounds_twice, low, high); }
};

// The mean of x - input_zero over each window of an nhwc image, rounded away from zero, plus output_zero. Padding does
// not count.
struct IntegerAverage {
  static const ir::Definition definition;
  Pool2d pooling{};
  int64_t input_zero = 0;
  int64_t output_zero = 0;

  std::vector<TensorType> infer(Operands operands) const;
  std::vector<Value> lower(Operands operands) const;
  void add_to(ir::Key& key) const { key.add(ir::Operation(pooling), input_zero, output_zero); }
};

// table[x + 128], of an int8 and 256 entries.
struct LookUp {
  static const ir::Definition definition;

  static std::vector<TensorType> infer(Operands operands) { return {{operands[1].type(), operands[0].shape()}}; }
  static std::vector<Value> lower(Operands operands);
  static void add_to(ir::Key&) {}
};

// Integers as the nearest of `type`.
Value saturated(Value x, DataType type);
// floor(log2(x)) + 1, or 0 for 0. No element may be negative.
Value bit_length(Value x);

}  // namespace weft::ops
