// Saying what a file is when it is not what was expected. Most such files are downloads that went wrong.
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

}  // namespace weft
