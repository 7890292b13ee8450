// Rounding divisions of sizes that are not negative.
#pragma once

#include <cstdint>

namespace weft {

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace weft
