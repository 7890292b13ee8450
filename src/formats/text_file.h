// What the readers of text files share.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace weft {

// The bytes as text, without a byte-order mark. Throws for UTF-16.
std::string_view as_text(std::span<const std::byte> bytes, std::string_view origin);

// Throws "<origin>:<line>:<column>: <cause>", followed by that line with a mark under text[offset].
[[noreturn]] void refuse_text(std::string_view origin, std::string_view text, size_t offset, std::string_view cause);

}  // namespace weft
