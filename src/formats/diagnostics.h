// Saying what is wrong with a file: what it is if it is not what was expected, as after a download that went wrong, and
// where in a text the fault lies.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace weft {

// Throws "expected <expected>, but found an HTML page; ...". For use once a file has failed to parse, since a valid one
// may happen to begin with another format's signature.
[[noreturn]] void refuse_foreign_file(std::span<const std::byte> bytes, std::string_view expected);

// Whether the bytes are a Git LFS pointer or a web page. For raw weights, which cannot fail to parse.
bool is_failed_download(std::span<const std::byte> bytes);

// The bytes as text, without a byte-order mark. Throws for UTF-16.
std::string_view as_text(std::span<const std::byte> bytes, std::string_view origin);

// Throws "<origin>:<line>:<column>: <cause>", followed by that line with a mark under text[offset].
[[noreturn]] void refuse_text(std::string_view origin, std::string_view text, size_t offset, std::string_view cause);

}  // namespace weft
