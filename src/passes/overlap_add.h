// Transposed convolutions for which a convolution for each phase of the result would be slow.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// convTranspose2d with few output channels or many phases -> overlap_add(contract(input, filter)). The contraction's
// columns are all the taps of all the channels, so they fill vectors however few the channels are.
extern const ir::Rule overlap_transposed;

}  // namespace weft::passes
