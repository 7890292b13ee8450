// Finding GELU where an exporter has spelt it out.
#pragma once

#include "ir/rewrite.h"

namespace weft::passes {

// x * (erf(x / sqrt(2)) + 1) * 0.5 -> gelu(x), in float32, with the factors in any order. It looks at operators, and
// so comes before they are lowered.
extern const ir::Rule raise_gelu;

}  // namespace weft::passes
