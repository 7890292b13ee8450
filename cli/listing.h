// One trace of a model, joined to the nodes and names of its file.
#pragma once

#include <vector>

#include "ir/file_nodes.h"
#include "outline.h"

namespace weft::cli {

struct Listing {
  Outline outline;                                  // Without FLOPs.
  std::vector<ir::Value> values;                    // Of each tensor.
  std::vector<std::vector<const ir::Node*>> parts;  // What each node became.
};

// `graph` has the source's inputs and nothing else.
Listing list(const ir::FileSource& source, ir::Graph& graph);

}  // namespace weft::cli
