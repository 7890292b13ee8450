// Lists of tensors whose length, or whose tensors' shapes, are known only in a run.
//
// A list is two tensors, so it passes through stages and bodies like anything else, and a loop appends to it as it does
// to any tensor: in place.
#pragma once

#include "base/limits.h"
#include "ir/graph.h"

namespace weft::ops::host {

struct List {
  ir::Value bytes;    // uint8[n]: the tensors, in the order in which they were added.
  ir::Value entries;  // int64[length, list_entry_size]: where each begins, its type, its rank and its sizes.

  ir::Dim length() const { return entries.size(0); }
};

inline constexpr int64_t list_entry_size = 3 + max_rank;

// `start`, which may be absent, and then `tensors`.
List extended(ir::Graph& graph, List start, ir::Operands tensors);
// The parts of `x` along its axis, whose lengths are int64[count]. Without `keeps_axis`, each must be 1.
List split_to_list(ir::Value x, int axis, ir::Value lengths, bool keeps_axis);
List concatenated(List first, List second);
// In these three, `position` is an int64 scalar, which counts from the end if negative.
ir::Value list_item(List list, ir::Value position);
List without_item(List list, ir::Value position);     // Its bytes stay.
List with_last_moved(List list, ir::Value position);  // To before that one of the others, or to their end.
// The tensors joined along an axis, which is a new one if `stacks`. It counts from the end if negative.
ir::Value join_list(List list, int64_t axis, bool stacks);

}  // namespace weft::ops::host
