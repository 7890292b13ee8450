// The rewrite driver. A rule looks at one node and returns a replacement, changing nothing; the driver owns traversal
// and rewiring.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace weft::ir {

// Something for each value of one graph, found by its node's id. A pass over a large graph would otherwise spend most
// of its time in a hash table. An entry is T{} until it is set.
template <class T>
class ValueTable {
 public:
  T at(Value value) const {
    const size_t id = value.node().id;
    if (value.result() == 0) return id < firsts_.size() ? firsts_[id] : T{};
    const auto found = others_.find(value);
    return found != others_.end() ? found->second : T{};
  }

  void set(Value value, T entry) {
    if (value.result() != 0) return void(others_[value] = entry);
    if (value.node().id >= std::ssize(firsts_)) firsts_.resize(value.graph().node_count());
    firsts_[value.node().id] = entry;
  }

 private:
  std::vector<T> firsts_;  // Most nodes have one result.
  std::unordered_map<Value, T> others_;
};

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

// Replaces all the results of each node for which `replace` gives any.
void expand(Graph& graph, const std::function<std::vector<Value>(const Node&)>& replace);

// Expands every operator that `accepts` declines, until only accepted operators and primitives are left.
void lower(Graph& graph, const std::function<bool(const Node&)>& accepts);

}  // namespace weft::ir
