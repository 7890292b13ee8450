// Finding the few steps whose sizes have changed, without looking at the others.
//
// A language model has hundreds of steps and a handful of dynamic sizes. Its weights empty the caches at each token, so
// even a glance at every step would cost some percent.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

class SizeWatch {
 public:
  explicit SizeWatch(size_t steps) : read_by_(steps) {}

  // After a step is bound.
  void note(int step, const SizesRead& sizes);
  // After all are bound to these.
  void settle(const ir::Sizes& sizes);
  // The steps that read a size which has changed since then, in order.
  std::span<const int> changed(const ir::Sizes& sizes);

 private:
  struct Read {
    int slot = 0;
    ir::Dim size;
  };
  struct Watched {
    ir::Dim size;
    int64_t value = 0;
    std::vector<int> steps{};
  };

  std::vector<std::vector<Read>> read_by_;  // Each step.
  std::vector<Watched> watched_;            // The same by size, unless it is stale.
  bool is_stale_ = true;
  std::vector<int> changed_;
};

}  // namespace weft::cpu
