// Computing only the part of a result that is read.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// Where a view takes one position of a map or a contraction that nothing else reads, it takes that of the operands:
//
//   contract(hidden, weights)[:, last] -> contract(hidden[:, last], weights)
//
// So a language model's prompt needs the logits of only its last token. One position of joined constants is taken from
// its part, so that a contraction sees how its own weights are stored.
extern const ir::Rule hoist_slices;

}  // namespace weft::passes
