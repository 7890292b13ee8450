// Choosing a kernel and a layout for pooling.
#pragma once

#include <optional>

#include "backends/cpu/compile/pipeline.h"
#include "backends/cpu/compile/placement.h"

namespace weft::cpu {

// Whether it is the sum or the maximum of windows of float32, which can have an epilogue.
bool is_float_pool(ir::Value value);

// As plan_contract(), for a reduction. Nothing unless that is such pooling, or max pooling of bytes, of an image with
// enough channels or columns to fill vectors.
std::optional<Place> plan_pool(Placement& places, ir::Value pooled, ir::Value result, const Choices& choices);

}  // namespace weft::cpu
