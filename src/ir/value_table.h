// Something for each value of one graph, found by its node's id. A pass over a large graph would otherwise spend most
// of its time in a hash table.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace weft::ir {

// An entry is T{} until it is set.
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

}  // namespace weft::ir
