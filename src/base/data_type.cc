#include "base/data_type.h"

#include <vector>

#include "base/format.h"

namespace weft {

std::string_view to_string(DataType type) {
  constexpr std::array<std::string_view, all_data_types.size()> names{
      "float32", "float16", "int32", "uint32", "int64",    "uint64",  "int8",          "uint8",      "int4",
      "uint4",   "bool",    "int16", "uint16", "bfloat16", "float64", "float8_e4m3fn", "float8_e5m2"};
  const auto index = static_cast<size_t>(type);
  return index < names.size() ? names[index] : "invalid";
}

std::string to_string(TypeSet types) {
  std::vector<DataType> members;
  for (const DataType type : all_data_types) {
    if (types.contains(type)) members.push_back(type);
  }
  if (members.size() < 2) return join(members, "");
  const DataType last = members.back();
  members.pop_back();
  return format("{} or {}", join(members, ", "), last);
}

std::optional<DataType> parse_data_type(std::string_view name) {
  for (const DataType type : all_data_types) {
    if (to_string(type) == name) return type;
  }
  return std::nullopt;
}

}  // namespace weft
