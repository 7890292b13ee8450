// Bounds on the elements of each value of a legalized graph, whatever its inputs hold.
//
//   ids in [-2^31, 2^31)  ->  cast(ids != 1) in [0, 1]  ->  its sum over 128 tokens in [0, 128]
#pragma once

#include <algorithm>
#include <unordered_map>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace weft::exporter {

// Both ends are included, and NaN is left out of account. Ends beyond 2^53 are only as exact as a double.
struct Interval {
  static Interval of(DataType type);

  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
  double magnitude() const { return std::max(-low, high); }
  bool operator==(const Interval&) const = default;

  double low = 0;
  double high = 0;
};

class Intervals {
 public:
  // The graph's sizes must be static. `port_type` gives the type whose range an input of some type has.
  Intervals(const ir::Graph& graph, FunctionRef<DataType(DataType)> port_type);

  Interval operator[](ir::Value value) const { return intervals_.at(value); }

 private:
  Interval infer(const ir::Node& node) const;
  Interval of_selection(const ir::Node& select) const;
  // Of `value`, where `known` lies in `bounds`.
  Interval given(ir::Value value, ir::Value known, Interval bounds) const;

  std::unordered_map<ir::Value, Interval> intervals_;
};

}  // namespace weft::exporter
