// The operations on single elements, which expressions are made of and kernels implement.
#pragma once

#include <cstdint>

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

  // Fixed point in int32: (a * b + 2^(c - 1)) >> c, without overflow, and then saturated. c is kept from 1 to 62.
  // Only the CPU engine makes these, from ops::Rescale.
  scale,
  scale_twice,  // Above 31, it rounds first to a shift of 31, and then the rest away from zero.
};

constexpr bool is_comparison(ScalarOp op) { return op >= ScalarOp::equal && op <= ScalarOp::less_equal; }
constexpr bool is_scaling(ScalarOp op) { return op == ScalarOp::scale || op == ScalarOp::scale_twice; }

}  // namespace weft::ir
