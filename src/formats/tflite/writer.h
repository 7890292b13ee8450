// Writing a graph for LiteRT, with its built-in operators and one signature, "serving_default".
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/data_type.h"
#include "export/integers.h"

namespace weft::tflite {

inline constexpr std::string_view file_kind = "a .tflite file";

// The most axes that XNNPACK takes. It claims some operators of more, and then fails.
inline constexpr int delegated_rank = 6;

// Rewrites the graph, whose sizes must be static. Throws, listing them, if it has nodes that LiteRT cannot express.
// Without `integers`, a quantised model is written as the floats that it stands for.
std::vector<std::byte> encode(ir::Graph& graph, exporter::Interface interface,
                              exporter::IntegerExport* integers = nullptr);

// What an input or output of this type becomes: a 4-bit element has a byte.
constexpr DataType port_type(DataType type) { return type == int4 ? int8 : (type == uint4 ? uint8 : type); }

}  // namespace weft::tflite
