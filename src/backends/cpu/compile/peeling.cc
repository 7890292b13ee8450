#include "backends/cpu/compile/peeling.h"

#include <algorithm>

#include "passes/maps.h"

namespace weft::cpu {

using ir::Value;

std::optional<int64_t> common_byte(Value bytes) {
  if (const std::optional<Scalar> number = passes::uniform_value(bytes)) return number->integer();
  while (bytes.as<ir::Reshape>() != nullptr || map_of_movement(bytes)) bytes = bytes.operand(0);
  const auto* literal = bytes.as<ir::Literal>();
  if (literal == nullptr) return std::nullopt;
  const std::span<const std::byte> data = literal->data.bytes();
  if (data.empty() || std::ranges::count(data, data[0]) != std::ssize(data)) return std::nullopt;
  return literal->data.element(0).integer();
}

}  // namespace weft::cpu
