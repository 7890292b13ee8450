// Which outputs of a plan may lie on an input.
//
// A plan that updates a cache copies the input to the output, and then scatters into that. The same plan serves a
// caller that gives one buffer for both: the copy finds nothing to do, and only the new elements are written.
#pragma once

#include "backends/cpu/run/plan.h"

namespace weft::cpu {

class InPlaceOutputs {
 public:
  explicit InPlaceOutputs(const Plan& plan);

  // Whether, at these sizes, all that writes the output is a copy of the input onto itself, or an update that comes
  // after the input's last reader.
  bool allows(size_t input, size_t output, const ir::Sizes& sizes) const;

 private:
  const Plan& plan_;
  std::vector<int> inputs_;                // The storage of each.
  std::vector<std::vector<int>> writers_;  // The steps that write each output.
};

}  // namespace weft::cpu
