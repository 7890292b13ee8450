// Takes the maps that compute a term of an attention into its modifier, so that no mask of queries by keys is stored.
// What varies along only one of the two stays outside, and is computed once:
//
//   attention(..., where(and(less_equal(key_ids, query_ids), cast(padding)), 0, -inf)) {add(x0, x1)}
//   -> attention(..., key_ids, query_ids, cast(padding)) {add(x0, select(and(less_equal(x1, x2), x3), 0, -inf))}
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

extern const ir::Rule inline_masks;

}  // namespace weft::passes
