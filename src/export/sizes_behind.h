// The walk from sizes on a tape back to those that they were computed from.
#pragma once

#include <map>
#include <vector>

#include "base/function_ref.h"
#include "ir/dim.h"

namespace weft::exporter {

// By slot, and so each after its arguments: `sizes` and all behind them, short of the plain ones and the known slots.
// A writer restates them in this order, since formulas can be too deep to recurse.
std::map<int, ir::Dim> sizes_behind(std::vector<ir::Dim> sizes, FunctionRef<bool(int slot)> is_known);

}  // namespace weft::exporter
