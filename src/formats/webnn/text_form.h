// The text form of a .webnn file.
#pragma once

#include <string>
#include <string_view>

#include "formats/webnn/document.h"

namespace weft::webnn {

// Whether the first token is `webnn_graph`.
bool is_text_form(std::string_view text);

// Errors begin with `origin`, a line and a column.
Document read_text(std::string_view text, std::string_view origin);

// Throws if the form cannot spell the name of an input or an output. All other names must be its own.
std::string write_text(const Document& document);

}  // namespace weft::webnn
