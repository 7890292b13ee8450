// Choosing kernels and layouts for contractions, from their indexing maps alone.
#pragma once

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/placement.h"

namespace weft::cpu {

// `sums` is one that passes::as_gemm() accepts. Gives the place of `result`, which is either `sums` itself, or the map
// that alone reads them and becomes their epilogue.
Place plan_contract(Placement& places, ir::Value sums, ir::Value result, const Choices& choices);

}  // namespace weft::cpu
