// The limits that no caller can change. Each lies above real use and keeps size arithmetic far from overflow.
#pragma once

#include <cstdint>

namespace weft {

inline constexpr int max_rank = 8;
inline constexpr int64_t max_elements = int64_t{1} << 40;
inline constexpr int max_threads = 1024;

}  // namespace weft
