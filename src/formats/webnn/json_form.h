// The JSON form.
#pragma once

#include <string>
#include <string_view>

#include "formats/webnn/document.h"

namespace weft::webnn {

// Errors begin with `origin`.
Document read_json(std::string_view text, std::string_view origin);

// An entry to a line.
std::string write_json(const Document& document);

}  // namespace weft::webnn
