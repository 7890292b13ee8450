// The rewrite driver. A rule looks at one node and returns a replacement, changing nothing; the driver owns traversal
// and rewiring.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/value_table.h"

namespace weft::ir {

// How many nodes read each value. Being an output counts as one more.
class Uses {
 public:
  explicit Uses(const Graph& graph) : Uses(graph.schedule(), graph.outputs()) {}

  bool is_single(Value value) const { return value && counts_.at(value) == 1; }

 private:
  friend class Rewriter;
  Uses(std::span<const Node* const> nodes, Operands outputs);

  ValueTable<int> counts_;
};

struct Rule {
  std::string_view name;
  // Sees a node's first result, after its operands have been rewritten. Gives an equal value, or nothing to decline.
  std::function<Value(Value, const Uses&)> apply;
};

// Applies the first rule that accepts each node, until no rule accepts any.
void rewrite(Graph& graph, std::span<const Rule> rules);

// Expands every operator that `accepts` declines, until only accepted operators and primitives are left.
void lower(Graph& graph, const std::function<bool(const Node&)>& accepts);

}  // namespace weft::ir
