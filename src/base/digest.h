// A short name for some bytes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/format.h"

namespace weft {

inline constexpr size_t digest_length = 16;

// Hexadecimal digits that differ for different bytes, unless someone has chosen those to collide. Another build may
// give other digits.
inline std::string digest(std::string_view text) { return format("{:016x}", std::hash<std::string_view>()(text)); }

inline std::string digest(std::span<const std::byte> bytes) {
  return digest(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

}  // namespace weft
