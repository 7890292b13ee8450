// The range checks of a trace, as one hidden output of its last stage and a test of that on the host.
#pragma once

#include <span>
#include <vector>

#include "ir/range_check.h"
#include "ir/tape.h"

namespace weft::runtime {

class RangeChecks {
 public:
  RangeChecks() = default;
  // Takes those among `nodes`. If there are any, `graph` gains the output.
  RangeChecks(ir::Graph& graph, std::span<const ir::Node* const> nodes);

  bool empty() const { return checks_.empty(); }
  // Throws for the first that fails. `extremes` is the hidden output.
  void enforce(std::span<const int64_t> extremes, const ir::Sizes& sizes) const;

 private:
  struct Entry {
    ir::RangeCheck check;
    ir::Dim count;  // Of its elements. Vendors' runtimes disagree on the min and max of an empty tensor.
    size_t least;   // Their minimum is extremes[least], and their maximum extremes[least + 1].
  };

  std::vector<Entry> checks_;
};

}  // namespace weft::runtime
