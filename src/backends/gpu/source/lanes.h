// Threads of a group that share one result, and how they combine their totals.
#pragma once

#include "backends/gpu/source/kernel_writer.h"

namespace weft::gpu {

struct Lanes {
  int count = 1;
  int distance = 1;  // Between their threads' numbers.

  // Which of them a thread is.
  std::string lane() const { return count > 1 ? format("(int)(THREAD / {} % {})", distance, count) : "0"; }
};

struct ThreadIndex {
  Indices at;              // Of its result, or of the last one if it has none.
  std::string has_result;  // A condition.
  Lanes lanes;             // The `schedule.lanes` that share that result.
};

ThreadIndex index_thread(KernelWriter& writer, int results_each);

// Gives every lane the combination of all lanes' totals, which are variables. All threads of the group must come to
// it, and to a barrier before they come again.
void share(KernelWriter& writer, Lanes lanes, ir::Combiner combiner, DataType type, const Values& totals);

}  // namespace weft::gpu
