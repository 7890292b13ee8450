// The scalar expression inside a `map`.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "ir/dim.h"

namespace weft::ir {

// Each result is rounded to its type; integers wrap. No operation traps.
enum class ScalarOp : uint8_t {
  // Leaves.
  operand,  // The element of the map's operand number `arguments[0]`.
  index,    // The position along axis `arguments[0]`, as int64.
  size,     // A Dim, as int64.
  literal,

  cast,  // By the rules of base/scalar.h.
  neg,
  abs,
  sign,     // 0 for NaN.
  bit_not,  // Logical for bool.

  // Of floats.
  ceil,
  floor,
  round_even,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  tanh,
  erf,
  sigmoid,
  gelu,

  add,
  sub,
  mul,
  div,  // Integers truncate, and a divisor of 0 gives 0.
  rem,  // With the dividend's sign; an integer divisor of 0 gives 0.
  pow,  // A negative integer exponent gives 1 / (a ^ -b), as `div` would.
  min,  // NaN if either is.
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // A count that is negative or not below the width shifts everything out.
  shift_right,  // Arithmetic for signed types.

  // These give bool.
  equal,
  not_equal,
  less,
  less_equal,

  select,  // bool ? b : c
};

struct ScalarOpInfo {
  std::string_view name;
  int arity;      // 0 for a leaf.
  TypeSet types;  // Of the last argument.
};

const ScalarOpInfo& info(ScalarOp op);
constexpr bool is_comparison(ScalarOp op) { return op >= ScalarOp::equal && op <= ScalarOp::less_equal; }

struct Instruction {
  ScalarOp op = ScalarOp::literal;
  DataType type = float32;
  std::array<int, 3> arguments{};  // Earlier instructions, unless this is a leaf.
  Scalar literal{};
  Dim size{};

  // The instructions that this one reads.
  std::span<const int> reads() const { return std::span(arguments).first(info(op).arity); }
};

// Instructions in order; the last is the result. Each method appends one and gives its number.
class Expression {
 public:
  int operand(int number, DataType type) { return append({ScalarOp::operand, type, {number}}); }
  int index(int axis) { return append({ScalarOp::index, int64, {axis}}); }
  int size(Dim value) { return append({.op = ScalarOp::size, .type = int64, .size = value}); }
  int literal(Scalar value) { return append({.type = value.type(), .literal = value}); }
  int cast(int argument, DataType type) { return append({ScalarOp::cast, type, {argument}}); }
  int apply(ScalarOp op, int a, int b = 0, int c = 0);
  int append(const Instruction& instruction);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  const Instruction& operator[](int number) const { return instructions_[number]; }
  int length() const { return static_cast<int>(instructions_.size()); }
  DataType type() const { return instructions_.back().type; }
  bool contains(ScalarOp op) const;

 private:
  std::vector<Instruction> instructions_;
};

// "max(add(x0, x1), 0)". A part that is used twice is named first: "t2 = add(x0, x1); mul(t2, t2)".
std::string print(const Expression& expression);

}  // namespace weft::ir
