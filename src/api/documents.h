// A .webnn document is a builder's calls. Loading makes them on a builder, which checks them as it checks any, and
// saving describes a builder's record.
#pragma once

#include "api/recording.h"
#include "export/trace.h"
#include "formats/webnn/document.h"
#include "weft/model.h"

namespace weft {

// No constant may be a key. Errors begin with the entry's place, or with `origin`.
Model from_document(const webnn::Document& document, std::string_view origin);

inline constexpr std::string_view webnn_file_kind = "a .webnn file";

enum class Manner {
  plain,   // Entries keep their order, and absent options are left out.
  rustnn,  // Inputs, constants and outputs are sorted by name, and absent options are null or [].
};

// Throws, listing the calls, if some read a computed dynamic size that the format cannot name.
webnn::Document to_document(const Record& record, Manner manner);

// webnn_emitter.cc

// Any model in WebNN's operators. Legalizes the graph. Throws, listing them, if it has nodes that WebNN cannot express.
webnn::Document encode_webnn(ir::Graph& graph, const exporter::Interface& interface);

}  // namespace weft
