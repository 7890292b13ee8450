// The steps of the primitives that are neither contractions nor copies. They are in map.cc, reduce.cc and indexed.cc.
#pragma once

#include <optional>

#include "backends/cpu/steps/element_program.h"
#include "backends/cpu/steps/step.h"
#include "ir/primitives.h"

namespace weft::cpu {

// A formula at every position of a tensor.
Step map_step(const Place& result, const Formula& formula, const Kernels& kernels);

// A formula combined over some of its axes. The order of combination depends on the sizes and layouts alone, and the
// error of a sum grows with the logarithm of its length. The formula's leading axes are the result's, and the others
// are reduced. `order` is the best for visiting them all.
Step reduce_step(const Place& result, const Formula& formula, ir::Combiner combiner, const Order& order,
                 const Kernels& kernels);

// The running combination along an axis.
Step scan_step(const Place& result, const Place& input, const ir::Scan& scan);

// In these two, every index is clamped, so none reaches outside its tensor.
Step gather_step(const Place& result, const Place& source, const std::vector<Place>& indices,
                 const std::vector<ir::AxisSource>& address);

// Changes `target` where it lies, in the row-major order of the updates.
Step scatter_step(const Place& target, const Place& updates, const std::vector<Place>& indices,
                  const ir::Scatter& scatter);

// The tensor as seen from the loops of an address, with every index taken as 0.
Place addressed_by_loops(const Place& tensor, const std::vector<ir::AxisSource>& address, const ir::Shape& loops);

}  // namespace weft::cpu
