// The least time that a step could take on one thread of this machine: that of its arithmetic at the peak rate, or of
// moving its bytes, whichever is longer. The rates are measured once in a process, when they are first needed.
#pragma once

#include "backends/cpu/run/plan.h"

namespace weft::cpu {

class Roofline {
 public:
  Roofline(const Plan& plan, const ir::Sizes& sizes);

  // `kernel` is null unless the step is a gemm.
  double least_seconds(const Step& step, double operations, const GemmKernel* kernel) const;

 private:
  double bytes_of(const Place& place) const;

  const Plan& plan_;
  const ir::Sizes& sizes_;
  double constant_bytes_ = 0;
};

}  // namespace weft::cpu
