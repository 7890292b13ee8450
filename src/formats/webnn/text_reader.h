// The text form, read by recursive descent.
#pragma once

#include <string_view>

#include "formats/webnn/document.h"

namespace weft::webnn {

// Whether the first token is `webnn_graph`.
bool is_text_form(std::string_view text);

// Errors begin with `origin`, a line and a column.
Document read_text(std::string_view text, std::string_view origin);

}  // namespace weft::webnn
