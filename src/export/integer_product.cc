#include "export/integer_product.h"

#include "export/qdq.h"
#include "ir/build.h"
#include "passes/quantized.h"

namespace weft::exporter {

std::vector<ir::Value> IntegerProduct::lower(ir::Operands operands) const {
  const auto centred = [&](Operand bytes, Operand zero) {
    return cast(operands[bytes], int32) - cast(operands[zero], int32);
  };
  std::vector factors{centred(a, a_zero), centred(b, b_zero)};
  if (operands.size() > bias && operands[bias]) factors.push_back(operands[bias]);
  return {ir::apply(operation, std::move(factors))};
}

constinit const ir::Definition IntegerProduct::definition = ops::define_internal<IntegerProduct>("integer_product");

ir::Value as_integer_product(ir::Value value) {
  if (value.type() != int32 || !channel_axes(value.node())) return {};
  const auto [a, a_zero] = passes::as_centred_bytes(value.operand(0), int8);
  const auto [b, b_zero] = passes::as_centred_bytes(value.operand(1), int8);
  return a && b ? ir::apply(IntegerProduct{value.node().operation, value.shape()},
                            {a, b, a_zero, b_zero, value.operand(2)})
                : ir::Value();
}

}  // namespace weft::exporter
