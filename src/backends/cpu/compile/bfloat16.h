// What `bf16` precision trades for speed.
#pragma once

#include "ir/rewrite.h"

namespace weft::cpu {

// contract(x, constant) -> narrow_contract(bfloat16(x), bfloat16(constant)), where that is the fastest way.
// The rule remembers the casts that it has made, so it serves one graph.
ir::Rule contract_bfloat16(bool has_matrix_unit);

}  // namespace weft::cpu
