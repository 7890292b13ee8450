// The range checks of a stage, as one hidden output of it and a test of that on the host.
#pragma once

#include <vector>

#include "ir/range_check.h"
#include "ir/tape.h"

namespace weft::runtime {

class RangeChecks {
 public:
  RangeChecks() = default;
  // If `graph` has any, it gains the output.
  explicit RangeChecks(ir::Graph& graph);

  bool empty() const { return checks_.empty(); }
  // Throws for the first that fails. `extremes` is the hidden output.
  void enforce(const int64_t* extremes, const ir::Sizes& sizes) const;

 private:
  struct Entry {
    ir::RangeCheck check;
    ir::Dim count;  // Of its elements. Vendors' runtimes disagree on the min and max of an empty tensor.
    size_t least;   // Where their minimum and their maximum are among the extremes.
    size_t most;
  };

  std::vector<Entry> checks_;
};

}  // namespace weft::runtime
