// Every operator, for whatever works by name or on all of them.
#pragma once

#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace weft::ops {

// Sorted by name.
const std::vector<const Definition*>& all_operators();

// Null if there is none of that WebNN name.
const Definition* find_operator(std::string_view name);

}  // namespace weft::ops
