// The format's tables, as flatc generates them from wire.fbs, and its types as weft's.
#pragma once

#include <climits>
#include <optional>

// The schema has an operator of this name, and on macOS <climits> a macro.
#undef ARG_MAX

#include "formats/tflite/wire_generated.h"
#include "weft/data_type.h"

namespace weft::tflite {

using wire::Builtin;

inline constexpr uint32_t schema_version = 3;

// Nothing for strings, complex numbers, resources and the like.
std::optional<DataType> data_type(wire::Type type);
// Throws if LiteRT does not compute in it.
wire::Type wire_type(DataType type);

}  // namespace weft::tflite
