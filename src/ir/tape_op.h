// The scalar operations of a Tape.
#pragma once

#include <cstdint>
#include <optional>

namespace weft::ir {

enum class TapeOp : uint8_t {
  constant,
  parameter,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  min,
  max,
  equal,
  less,
  select,
  // On the bit patterns of doubles.
  to_real,
  real_add,
  real_subtract,
  real_multiply,
  real_divide,
  real_to_float32,
  real_floor,
};

// Nothing on overflow or division by zero.
std::optional<int64_t> compute(TapeOp op, int64_t a, int64_t b, int64_t c);

}  // namespace weft::ir
