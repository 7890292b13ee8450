// Loading a .webnn document, by making its calls on a builder, which checks them as it checks any.
#pragma once

#include "formats/webnn/document.h"
#include "weft/model.h"

namespace weft {

// No constant may be a key. Errors begin with the entry's place, or with `origin`.
Model from_document(const webnn::Document& document, std::string_view origin);

}  // namespace weft
