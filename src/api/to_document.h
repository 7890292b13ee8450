// Describing a builder's calls as a .webnn document.
#pragma once

#include "api/recording.h"
#include "formats/webnn/document.h"

namespace weft {

inline constexpr std::string_view webnn_file_kind = "a .webnn file";

enum class Manner {
  plain,   // Entries keep their order, and absent options are left out.
  rustnn,  // Inputs, constants and outputs are sorted by name, and absent options are null or [].
};

// Throws, listing the calls, if some read a computed dynamic size that the format cannot name.
webnn::Document to_document(const Record& record, Manner manner);

}  // namespace weft
