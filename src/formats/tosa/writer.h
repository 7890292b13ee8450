// Writing a graph as TOSA 1.0.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "export/trace.h"

namespace weft::tosa {

inline constexpr std::string_view file_kind = "a .tosa file";

// Rewrites the graph, whose sizes must be plain. Throws, listing them, if it has nodes that TOSA cannot express.
std::vector<std::byte> encode(ir::Graph& graph, const exporter::Interface& interface);

}  // namespace weft::tosa
