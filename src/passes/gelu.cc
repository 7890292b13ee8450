#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "passes/maps.h"
#include "passes/raising.h"
#include "passes/sensitivity.h"

namespace weft::passes {
namespace {

using ir::Value;

bool applies(Value value, std::string_view name) {
  return value && !value.node().is_primitive() && value.node().name() == name;
}

// To the six or seven digits that exporters write.
bool is_number(Value value, double number) {
  const std::optional<Scalar> known = uniform_value(value);
  return known && std::abs(known->real() - number) <= 1e-6 * number;
}

// x, if `value` applies a commutative operator to x and `number`.
Value beside_number(Value value, std::string_view name, double number) {
  if (!applies(value, name)) return {};
  if (is_number(value.operand(1), number)) return value.operand(0);
  return is_number(value.operand(0), number) ? value.operand(1) : Value();
}

// x, if `value` is x / divisor or x times its reciprocal.
Value dividend(Value value, double divisor) {
  if (applies(value, "div") && is_number(value.operand(1), divisor)) return value.operand(0);
  return beside_number(value, "mul", 1 / divisor);
}

// Whether `gate` is erf(x / sqrt(2)) + 1.
bool is_gate(Value gate, Value x) {
  const Value erf = beside_number(gate, "add", 1);
  return x && applies(erf, "erf") && dividend(erf.operand(0), std::numbers::sqrt2) == x;
}

Value gelu_argument(Value value) {
  const Value whole = dividend(value, 2);
  const Value product = whole ? whole : value;
  if (!applies(product, "mul")) return {};
  for (const int side : {0, 1}) {
    const Value x = product.operand(side);
    const Value gate = product.operand(1 - side);
    if (whole ? is_gate(gate, x) : is_gate(dividend(gate, 2), x)) return x;
    if (!whole && is_gate(gate, dividend(x, 2))) return dividend(x, 2);
  }
  return {};
}

Value raise_to_gelu(Value value, const ir::Uses&) {
  const Value x = value.type() == float32 ? gelu_argument(value) : Value();
  if (!x || !same(x.shape(), value.shape())) return {};
  if (value.node().sensitivity == ir::Sensitivity::direct) return decline(value, "raise_gelu", must_round_as_written);
  return ops::apply_named("gelu", {x});
}

}  // namespace

const ir::Rule raise_gelu{"raise_gelu", raise_to_gelu};

}  // namespace weft::passes
