// Between paths and text, which is UTF-8. On Windows, a path's own conversions use a code page, and lose letters.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weft {

inline std::filesystem::path path_of(std::string_view text) { return std::u8string(text.begin(), text.end()); }

inline std::string utf8_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace weft
