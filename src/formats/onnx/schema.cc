#include "formats/onnx/schema.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace weft::onnx {
namespace {

// By code, and in weft's spelling where it has the type.
constexpr auto type_names = std::to_array<std::string_view>(
    {"undefined",      "float32",     "uint8",          "int8",       "uint16",    "int16",
     "int32",          "int64",       "string",         "bool",       "float16",   "float64",
     "uint32",         "uint64",      "complex64",      "complex128", "bfloat16",  "float8_e4m3fn",
     "float8e4m3fnuz", "float8_e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
     "float8e8m0",     "uint2",       "int2",           "float6e2m3", "float6e3m2"});

}  // namespace

DataType data_type(int64_t code) {
  if (code < 0 || code >= std::ssize(type_names))
    fail(ErrorKind::unsupported, "the type number {} is not supported", code);
  const std::optional<DataType> type = parse_data_type(type_names[code]);
  if (!type) fail(ErrorKind::unsupported, "the type {} is not supported", type_names[code]);
  return *type;
}

int64_t type_code(DataType type) {
  const auto* found = std::ranges::find(type_names, format("{}", type));
  if (found == type_names.end()) fail(ErrorKind::unsupported, "ONNX has no type {}", type);
  return found - type_names.begin();
}

}  // namespace weft::onnx
