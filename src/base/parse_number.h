// Numbers from text, whatever the locale.
#pragma once

#include <charconv>
#include <string_view>

namespace weft {

// Whether all of `text` is a number that T can hold.
template <class T>
bool parse_number(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace weft
