// Choosing kernels and layouts for contractions and pooling, from their indexing maps alone.
#pragma once

#include <optional>

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/placement.h"

namespace weft::cpu {

// `sums` is one that passes::as_gemm() accepts. Gives the place of `result`, which is either `sums` itself, or the map
// that alone reads them and becomes their epilogue.
Place plan_contract(Placement& places, ir::Value sums, ir::Value result, const Choices& choices);

// Nothing unless the reduction is float32 pooling of an image with enough channels or columns to fill vectors.
std::optional<Place> plan_pool(Placement& places, ir::Value value);

}  // namespace weft::cpu
