// A sum of products of bytes, as one operator. Readers spell it as a convolution or a matmul of int32.
#pragma once

#include "ops/operator.h"

namespace weft::exporter {

// operation(int32(a) - a_zero, int32(b) - b_zero, bias)
struct IntegerProduct {
  enum Operand : uint8_t { a, b, a_zero, b_zero, bias };  // The zero points are scalars, and the bias may be absent.

  static const ir::Definition definition;
  ir::Operation operation;
  ir::Shape shape;

  std::vector<ir::TensorType> infer(ir::Operands) const { return {{int32, shape}}; }
  std::vector<ir::Value> lower(ir::Operands operands) const;
  void add_to(ir::Key& key) const { key.add(operation); }
};

// Nothing unless both factors of `value` are bytes less one zero point, however they were moved since. They become
// int8.
ir::Value as_integer_product(ir::Value value);

}  // namespace weft::exporter
