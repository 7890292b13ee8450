// The numbers at which arithmetic on sizes and indices goes wrong.
#pragma once

#include <array>
#include <cstdint>

namespace weft::fuzz {

// clang-format off
inline constexpr auto edges = std::to_array<int64_t>({
    0, 1, 2, 3, 4, 5, 8, 9, 17, 64, -1, -2, -3, -9, 255, 65536,
    INT32_MAX, INT32_MIN, UINT32_MAX, int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62, -(int64_t{1} << 62),
    INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1});
// clang-format on

}  // namespace weft::fuzz
