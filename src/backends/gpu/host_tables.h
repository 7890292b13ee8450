// For a device without float64: what a graph computes in that type from its sizes alone, such as the positions and
// weights of a Resize. The host computes those tables, and the device gets them as further inputs.
#pragma once

#include <memory>
#include <vector>

#include "base/constant.h"
#include "ir/graph.h"
#include "ir/tape.h"

namespace weft::gpu {

class HostTables {
 public:
  // None.
  HostTables() = default;
  // Takes them out of a graph whose maps are not yet fused.
  explicit HostTables(ir::Graph& graph);

  // In the order of their inputs.
  std::vector<Constant> compute(const ir::Sizes& sizes) const;

 private:
  std::unique_ptr<ir::Graph> graph_;
};

}  // namespace weft::gpu
