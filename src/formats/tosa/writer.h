// Writing a graph as TOSA 1.0.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/data_type.h"
#include "export/trace.h"

namespace weft::tosa {

inline constexpr std::string_view file_kind = "a .tosa file";

// Rewrites the graph, whose sizes must be plain. Throws, listing them, if it has nodes that TOSA cannot express.
std::vector<std::byte> encode(ir::Graph& graph, const exporter::Interface& interface);

// What an input or output of this type becomes. An unsigned integer keeps its bits, and any other its value.
constexpr DataType port_type(DataType type) {
  if (bit_width(type) == 4 || type == uint8) return int8;
  return type == uint16 ? int16 : (type == int64 ? int32 : type);
}

}  // namespace weft::tosa
