// The text form, laid out as rustnn lays it out.
#pragma once

#include <string>

#include "formats/webnn/document.h"

namespace weft::webnn {

// Throws if the form cannot spell the name of an input or an output. All other names must be its own.
std::string write_text(const Document& document);

}  // namespace weft::webnn
