// Writing any model in WebNN's operators. A .webnn file is a builder's record, so this emits into a builder.
#pragma once

#include "export/trace.h"
#include "formats/webnn/document.h"

namespace weft {

// Legalizes the graph. Throws, listing them, if it has nodes that WebNN cannot express.
webnn::Document encode_webnn(ir::Graph& graph, const exporter::Interface& interface);

}  // namespace weft
