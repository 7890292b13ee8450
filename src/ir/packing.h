// 4-bit elements. Outside a graph they lie two to a byte, low half first; inside, each has a byte of its own.
#pragma once

#include "base/constant.h"
#include "ir/graph.h"

namespace weft::ir {

// Makes each 4-bit input and output a row of packed bytes, so that no backend meets half a byte.
void pack_edges(Graph& graph);

// A constant of any type, as a Source keeps it.
class PackedConstant {
 public:
  explicit PackedConstant(const Constant& data);

  Value add_to(Graph& graph) const;

 private:
  OperandDescriptor descriptor_;
  Constant stored_;  // Bytes, if the type has 4 bits.
};

}  // namespace weft::ir
