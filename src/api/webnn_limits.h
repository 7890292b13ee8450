// The types and shapes that WebNN lets an operand have, which are fewer than the IR's.
#pragma once

#include <vector>

#include "weft/descriptor.h"

namespace weft {

// Throws unless the type is WebNN's or has 4 bits, the rank is within the limit, and the fixed sizes and their product
// are from 1 to 2^31 - 1.
void check_webnn_limits(DataType type, const std::vector<Dimension>& shape);

}  // namespace weft
