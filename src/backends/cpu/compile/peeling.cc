#include "backends/cpu/compile/peeling.h"

#include <algorithm>

#include "passes/maps.h"

namespace weft::cpu {

using ir::Value;

std::optional<ir::IndexMap> map_of_movement(Value value) {
  if (const auto* view = value.as<ir::View>()) return view->padding ? std::nullopt : std::optional(view->map);
  if (value.as<ir::Reshape>() == nullptr) return std::nullopt;
  const ir::Shape& from = value.operand(0).shape();
  ir::IndexMap map(from.size(), ir::fixed_index(0));
  int loop = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (same(from[axis], 1)) continue;
    while (loop < value.rank() && same(value.size(loop), 1)) ++loop;
    if (loop == value.rank() || !same(value.size(loop), from[axis])) return std::nullopt;
    map[axis] = ir::loop(loop++);
  }
  return map;
}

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
