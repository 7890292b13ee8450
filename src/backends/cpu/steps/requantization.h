// Reading a formula that ends in bytes as a few requantisations (kernels/requantization.h), each of which takes the
// bytes of the one before. A convolution with a SiLU and a residual is two:
//
//   bytes = silu_table[round(float32(sums - offsets) * scale + bias)]
//   bytes = round(bytes * factor + residual * other_factor + term)
//
// All that scales, shifts and bounds a value between two roundings is merged, as round(x * a / b) becomes
// round(x * (a / b)). So a result within a rounding error of a tie may change sides. Formulas in fixed point
// are read as they stand, and stay exact.
#pragma once

#include "backends/cpu/kernels/requantization.h"
#include "backends/cpu/steps/element_program.h"
#include "passes/byte_tables.h"

namespace weft::cpu {

// A Requantization before its operands have addresses. Each is the number of one of the formula's, or `absent`.
struct RequantizationStage {
  static constexpr int absent = -1;
  struct Offset {
    int operand = absent;
    bool subtracts = false;
  };

  RequantizationNumbers numbers{};
  bool reads_bytes = false;
  std::array<Offset, 2> column_offsets{};
  int row_offsets = absent;
  int scale = absent;
  int bias = absent;
  int multipliers = absent;
  int shifts = absent;
  int other = absent;
  std::optional<passes::ByteTable> table{};
};

// The sums are the formula's last operand, and int32. Vectors will run along the loop `column`, and a block's rows
// along `rows`. Empty if the formula is of no such form.
std::vector<RequantizationStage> read_requantization(const Formula& formula, int column, const plan::Order& rows,
                                                     bool may_merge_scales);

// "requantize, table, add bytes"
std::string to_string(std::span<const RequantizationStage> stages);

// Where the operands of a block start, by their numbers.
using OperandPlanes = std::span<const Plane<const void*>>;

void requantize(const Kernels& kernels, std::span<const RequantizationStage> stages, Plane<const void*> source,
                OperandPlanes operands, Plane<uint8_t*> result, int64_t rows, int64_t columns);

}  // namespace weft::cpu
