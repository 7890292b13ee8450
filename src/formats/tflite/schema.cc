#include "formats/tflite/schema.h"

#include "base/data_type.h"
#include "base/error.h"

namespace weft::tflite {

// The schema names them as weft does, but for bool.
std::optional<DataType> data_type(wire::Type type) {
  return type == wire::Type::boolean ? boolean : parse_data_type(EnumNameType(type));
}

wire::Type wire_type(DataType type) {
  constexpr TypeSet only_stored = TypeSet{float64, uint64, int4, uint4} | float8_types;
  for (const wire::Type each : wire::EnumValuesType()) {
    if (data_type(each) == type && !only_stored.contains(type)) return each;
  }
  fail(ErrorKind::unsupported, "LiteRT does not compute in {}", type);
}

}  // namespace weft::tflite
