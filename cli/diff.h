// The search behind `weft diff`.
//
// Asking for every tensor at once would undo the fusions, and with them their faults. So the model is cut after a node,
// keeping as outputs only what later nodes read, and the search is for a cut that departs while the one before agrees.
#pragma once

#include <iosfwd>

#include "comparison.h"

namespace weft::cli {

// Gives whether the model's outputs agree.
bool report_differences(Comparison& comparison, std::ostream& out);

}  // namespace weft::cli
