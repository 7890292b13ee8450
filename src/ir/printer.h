// The IR as text, a node a line:
//
//   %2 = contract(%0, %1) {(d0, d2) * (d2, d1) over [8]} : float32[$0,4]  # "dense"
#pragma once

#include <string>

#include "ir/graph.h"

namespace weft::ir {

std::string print(const Shape& shape);
std::string print(const TensorType& type);
std::string print(const Graph& graph);

}  // namespace weft::ir
