// Copying a part of a graph, so that it can be compiled by itself.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ir/graph.h"

namespace weft::ir {

struct Subgraph {
  std::unique_ptr<Graph> graph;
  std::vector<Value> inputs;  // What each of its inputs is in the original.
};

// Its outputs are `roots`, and its inputs are those results of leaves that it reads. It shares the original's tape.
Subgraph extract(Operands roots, const std::function<bool(const Node&)>& is_leaf = {});

}  // namespace weft::ir
