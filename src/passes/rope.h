// Rotary position embeddings, raised from the two ways in which models write them. With x and y the two halves of the
// features z, or its even and odd ones:
//
//   z * cos + join(-y, x) * sin                   ->  rope(z, cos, sin), with an entry for each feature
//   join(x * cos - y * sin, y * cos + x * sin)    ->  rope(z, cos, sin), with an entry for each pair
//
// The operator rounds as they do.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

extern const ir::Rule raise_rope;

}  // namespace weft::passes
