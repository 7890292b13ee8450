// For a writer's table of the operators that its format has.
#pragma once

#include "ops/lowering.h"
#include "ops/reduction.h"

namespace weft::exporter {

// `table` maps an operator's name to an entry with `types`, those of its first operand, and `fits`, a further test of
// the node or null.
template <class Table>
bool has_counterpart(const Table& table, const ir::Node& node) {
  const auto found = table.find(node.name());
  if (node.is_primitive() || found == table.end()) return false;
  const auto& entry = found->second;
  return entry.types.contains(node.operands[0].type()) && (entry.fits == nullptr || entry.fits(node));
}

// The options of a node whose name says that they are an `Op`, which may be a struct that serves several operators.
template <class Op>
const Op& options(const ir::Node& node) {
  return *static_cast<const Op*>(node.operation.options());
}

inline ops::Axes reduced_axes(const ir::Node& reduction) {
  return options<ops::Reduce>(reduction).axes.value_or(ops::axis_range(0, reduction.operands[0].rank()));
}

inline bool reduces_an_axis(const ir::Node& reduction) { return !reduced_axes(reduction).empty(); }

}  // namespace weft::exporter
