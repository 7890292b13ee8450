// Restating any model as calls of WebNN's operators, which is all that a .webnn file can hold.
#pragma once

#include "export/trace.h"
#include "weft/model.h"

namespace weft {

// The result is valid at all sizes that stay free. Throws if the model branches on one of them, or has nodes that WebNN
// lacks, which are listed.
Model as_webnn(const ir::Source& source, const exporter::FixedInputs& fixed);

}  // namespace weft
