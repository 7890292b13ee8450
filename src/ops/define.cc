#include "ops/define.h"

#include <cmath>

#include "ir/build.h"

namespace weft::ops {

std::string detail::print(const std::vector<FieldText>& fields) {
  std::vector<std::string> present;
  for (const FieldText& field : fields) {
    if (!field.value.empty()) present.push_back(format("{} = {}", field.name, field.value));
  }
  return join(present, ", ");
}

void detail::check_finite(std::string_view name, double coefficient) {
  check(std::isfinite(coefficient), "{} is {}, but must be finite", name, coefficient);
}

void detail::check_choice(std::string_view name, const Words& choices, size_t chosen) {
  check(chosen < choices.size(), "{} must be one of {}", name, choices);
}

std::optional<DataType> detail::narrow_type(Operands operands) {
  for (const Value operand : operands) {
    if (operand && is_narrow_float(operand.type())) return operand.type();
  }
  return std::nullopt;
}

std::vector<Value> detail::apply_widened(ir::Operation operation, Operands operands,
                                         const std::vector<TensorType>& results) {
  std::vector<Value> wide;
  for (const Value operand : operands) wide.push_back(widened(operand));
  std::vector<Value> values = operands[0].graph().add(std::move(operation), std::move(wide)).values();
  for (size_t result = 0; result < values.size(); ++result)
    values[result] = cast(values[result], results[result].element);
  return values;
}

Family family_of(std::span<const Definition> kinds, const Family& others) {
  Family family;
  for (const Definition& definition : kinds) family.push_back(&definition);
  family.insert(family.end(), others.begin(), others.end());
  return family;
}

}  // namespace weft::ops
