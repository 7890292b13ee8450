// Looking at what lies under a contraction's operand.
#pragma once

#include <optional>

#include "ir/primitives.h"
#include "passes/maps.h"

namespace weft::cpu {

// The map of a view without padding, or of a reshape that only adds or removes axes of size 1.
std::optional<ir::IndexMap> map_of_movement(ir::Value value);

using passes::under_cast;

// The one number that fills a constant of bytes. Files give symmetric weights a zero point for each channel, all alike.
std::optional<int64_t> common_byte(ir::Value bytes);

}  // namespace weft::cpu
