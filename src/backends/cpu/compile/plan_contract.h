// Choosing kernels and layouts for contractions and pooling, from their indexing maps alone.
#pragma once

#include <optional>

#include "backends/cpu/compile/choices.h"
#include "backends/cpu/compile/finished_contract.h"
#include "backends/cpu/compile/placement.h"

namespace weft::cpu {

// `value` is a float32 contraction, finished or not.
Place plan_contract(Placement& places, ir::Value value, const Choices& choices);

// Nothing unless the reduction is float32 pooling of an image with enough channels or columns to fill vectors.
std::optional<Place> plan_pool(Placement& places, ir::Value value);

}  // namespace weft::cpu
