// Gathering and scattering. Every index is clamped, so none reaches outside its tensor.
#pragma once

#include <optional>

#include "backends/cpu/steps/step.h"
#include "ir/primitives.h"

namespace weft::cpu {

Step gather_step(const Place& result, const Place& source, const std::vector<Place>& indices,
                 const std::vector<ir::AxisSource>& address);

// Changes `target` where it lies, in the row-major order of the updates.
Step scatter_step(const Place& target, const Place& updates, const std::vector<Place>& indices,
                  const ir::Scatter& scatter);

// The tensor as seen from the loops of an address, with every index taken as 0.
Place addressed_by_loops(const Place& tensor, const std::vector<ir::AxisSource>& address, const ir::Shape& loops);

}  // namespace weft::cpu
