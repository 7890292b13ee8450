// Writing a graph as MLIR's text: one function of linalg on tensors.
#pragma once

#include <string>
#include <string_view>

#include "export/trace.h"

namespace weft::mlir {

inline constexpr std::string_view file_kind = "an .mlir file";

// Rewrites the graph. Throws, listing them, if it has host ops.
std::string encode(ir::Graph& graph, const exporter::Interface& interface);

}  // namespace weft::mlir
