// Adding primitives to a graph: the vocabulary of lowerings and rewrites. These check nothing on a user's behalf.
//
//   const Value y = max(contract(x, "mk", weights, "nk", "mn") + bias, 0.0);
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/primitives.h"

namespace weft::ir {

// Sources

Value literal(Graph& graph, Constant data);
Value fill(Graph& graph, Scalar value, Shape shape);
// int64: each element's position along `axis`.
Value iota(Graph& graph, Shape shape, int axis);
// An int64 scalar.
Value size_value(Graph& graph, Dim size);

// Movement. One that would change nothing gives its operand.

Value view(Value source, IndexMap map, Shape shape, std::optional<Scalar> padding = {});
Value reshape(Value source, Shape shape);
// Axis i of the result is axis permutation[i] of the source.
Value transpose(Value source, const std::vector<int>& permutation);
// `count` elements along `axis`, from `start`, `step` apart. The step may be negative.
Value slice(Value source, int axis, Dim start, Dim count, int64_t step = 1);
// The elements at one position of `axis`, without that axis.
Value take(Value source, int axis, Dim position);
// A negative amount cuts.
Value pad(Value source, const Shape& before, const Shape& after, Scalar value);
// Axis i of the source becomes axis axes[i] of the result, stretched if its size is 1.
Value broadcast(Value source, Shape shape, const std::vector<int>& axes);
// Lines up the trailing axes, as NumPy does.
Value broadcast(Value source, Shape shape);
Value concat(std::vector<Value> parts, int axis);

// NumPy's rule; nothing if the shapes do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

// Element-wise. Operands broadcast, and a number takes the type of the tensor beside it.

class MapOperand {
 public:
  MapOperand(Value value) : value_(value) {}
  MapOperand(Scalar number) : number_(number) {}
  MapOperand(double number) : number_(Scalar::from_real(float64, number)) {}

  Value value() const { return value_; }
  Scalar number() const { return number_; }

 private:
  Value value_;
  Scalar number_;
};

// `op` takes from one to three operands, of which at least one is a tensor.
Value map(ScalarOp op, const std::vector<MapOperand>& operands);
inline Value map(ScalarOp op, Value operand) { return map(op, std::vector<MapOperand>{operand}); }
Value cast(Value operand, DataType type);
// A narrow float as float32, so that a formula of several steps rounds once. Anything else, or nothing, as it is.
inline Value widened(Value x) { return x && is_narrow_float(x.type()) ? cast(x, float32) : x; }

inline Value operator-(Value a) { return map(ScalarOp::neg, a); }
inline Value operator+(MapOperand a, MapOperand b) { return map(ScalarOp::add, {a, b}); }
inline Value operator-(MapOperand a, MapOperand b) { return map(ScalarOp::sub, {a, b}); }
inline Value operator*(MapOperand a, MapOperand b) { return map(ScalarOp::mul, {a, b}); }
inline Value operator/(MapOperand a, MapOperand b) { return map(ScalarOp::div, {a, b}); }
inline Value min(Value a, MapOperand b) { return map(ScalarOp::min, {a, b}); }
inline Value max(Value a, MapOperand b) { return map(ScalarOp::max, {a, b}); }
inline Value select(Value condition, MapOperand a, MapOperand b) { return map(ScalarOp::select, {condition, a, b}); }

// Contractions and reductions

// Einstein's notation, a letter an axis. Letters that `result` lacks are summed over.
Value contract(Value a, std::string_view a_axes, Value b, std::string_view b_axes, std::string_view result);
// Reduces `axes`, which the result lacks.
Value reduce(Combiner combiner, Value source, const std::vector<int>& axes, bool gives_index = false);

}  // namespace weft::ir
