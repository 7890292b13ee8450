// Host ops that order or pick elements. They give int64 positions, which the graph then gathers.
// NaN counts as the greatest number, and equal to itself.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace weft::ops::host {

// The first `count` along the last axis, in order. Of equal elements, the earlier comes first.
ir::Value top_positions(ir::Value x, ir::Dim count, bool largest);

// Where a vector of bools is true.
ir::Value true_positions(ir::Value truths);

// If one of those two gave these positions, the length of the axis that they are on.
std::optional<ir::Dim> length_behind(ir::Value positions);

struct Distinct {
  ir::Value firsts;   // Where each distinct row first occurs.
  ir::Value inverse;  // Which of them each row is.
  ir::Value counts;
};

// The distinct rows of a matrix, in ascending order or else as they first occur.
Distinct distinct_rows(ir::Value matrix, bool sorted);

}  // namespace weft::ops::host
