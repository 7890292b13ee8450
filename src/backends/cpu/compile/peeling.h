// Looking at what lies under a contraction's operand.
#pragma once

#include <optional>

#include "ir/primitives.h"
#include "passes/maps.h"
#include "passes/views.h"

namespace weft::cpu {

using passes::map_of_movement;
using passes::under_cast;

// The one number that fills a constant of bytes. Files give symmetric weights a zero point for each channel, all alike.
std::optional<int64_t> common_byte(ir::Value bytes);

}  // namespace weft::cpu
