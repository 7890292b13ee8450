// Writing a graph as TOSA 1.0.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/data_type.h"
#include "export/integers.h"
#include "formats/tosa/network.h"

namespace weft::tosa {

inline constexpr std::string_view file_kind = "a .tosa file";

// Rewrites the graph, whose sizes must be static. Throws, listing them, if it has nodes that TOSA cannot express.
std::vector<std::byte> encode(ir::Graph& graph, exporter::Interface interface, exporter::IntegerExport& integers);

// What an input or output of this type becomes. An unsigned integer keeps its bits, and any other its value.
constexpr DataType port_type(DataType type) {
  if (bit_width(type) == 4 || type == uint8) return int8;
  return type == uint16 ? int16 : (type == int64 ? int32 : type);
}

// For a network that was read from TOSA. A trace would have lost its regions and variables, and turned its fixed-point
// operators into arithmetic that TOSA lacks. So this gives the same operators, as the builder writes them:
// stamped 1.0.0, in an order that they can run in, with no padding.
std::vector<std::byte> rebuild(const Network& network);

}  // namespace weft::tosa
