// Steps that take each block of rows through all of them in turn, so that what lies between them is never stored whole.
// Attention is such a chain: its scores then stay in the cache, and its memory grows with the length, not its square.
#pragma once

#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// Whether `reader` needs, for each row of its result, only the same row of `writer`'s, which is float32.
bool reads_row_by_row(const Step& writer, const Step& reader);

// Each of `links` reads the one before row by row, and nothing else reads that. The first and the last are products.
Step chain_step(std::vector<Step> links);

}  // namespace weft::cpu
