// Failing a run whose data are out of range.
//
// Primitives clamp their indices and never trap, which is what WebNN asks for and what keeps memory safe on every
// backend. Where a format makes the same thing an error, its reader passes the operand through a RangeCheck:
//
//   gather(table, range_check(ids, ids))
//
// No backend sees one, and no file holds one. The runtime takes the least and the greatest of what is checked as a
// hidden output, and fails the run when it has them. So a check cuts no fusion and stalls no device, and one that no
// output depends on is dropped with its reader.
#pragma once

#include <string>

#include "ir/graph.h"

namespace weft::ir {

// Gives its first operand. Every element of the second, a signed integer or a bool, must be from `low` to `high`.
struct RangeCheck {
  static const Definition definition;
  std::string culprit;    // The file's node: `Gather "embed"`.
  std::string_view noun;  // What an element is, such as "index". It must be a literal.
  Dim low = 0;
  Dim high = 0;

  // For the second operand `divisor != 0`.
  static RangeCheck of_division(std::string culprit) { return {std::move(culprit), {}, 1, 1}; }

  // "index 50000 is out of the range [-30522, 30521]". The bounds are `low` and `high` at the sizes of the run.
  std::string complaint(int64_t found, int64_t least, int64_t most) const;
};

void drop_range_checks(Graph& graph);

}  // namespace weft::ir
