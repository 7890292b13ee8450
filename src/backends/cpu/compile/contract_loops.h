// A contraction's loops, sorted by what a kernel does with them.
#pragma once

#include "backends/cpu/compile/lhs.h"
#include "ir/primitives.h"

namespace weft::cpu {

struct ContractLoops {
  ContractLoops(const ir::Contract& contract, const Lhs& lhs);

  // The innermost of `columns`.
  int column() const { return columns.empty() ? static_cast<int>(sizes.size()) - 1 : columns.back(); }
  ir::Dim size_of(const Order& loops) const;
  ir::Dim innermost_depth() const { return depth.empty() ? 1 : sizes[depth.back()]; }
  // With few channels, writing the padding lets a whole row of the filter be one tap.
  bool writes_padding() const { return groups.empty() && is_below(innermost_depth(), 16); }

  ir::Shape sizes;  // With one more, of size 1, which stands in for the columns if there are none.
  // The loops that are longer than 1.
  Order columns;  // Of the result and the weights.
  Order groups;   // Of the result and both operands.
  Order taps;     // Reduced, in a window.
  Order depth;    // Reduced otherwise.
  bool is_depthwise = false;
};

// Sorts the result's loops, in `order`, into the outer ones and the rows of `contraction`, whose column is already
// chosen.
void assign_rows(Contraction& contraction, const ir::Contract& contract, const Order& order);

Order without(Order loops, const Order& unwanted);

}  // namespace weft::cpu
