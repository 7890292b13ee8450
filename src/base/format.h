// Text formatting with fmt's syntax, and parsing of numbers. An argument of `format` may also be anything that has a
// to_string, or a range of such things, which prints as "[a,b]".
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft {

namespace detail {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class T>
constexpr bool is_native = std::is_arithmetic_v<T>;
template <class T>
using Printed = std::conditional_t<is_native<T>, T, std::string>;

template <class T>
Printed<T> printed(const T& value);

}  // namespace detail

template <class... Args>
using Pattern = fmt::format_string<const detail::Printed<Args>&...>;

// An object rather than a function, so that argument-dependent lookup never finds std::format instead.
inline constexpr auto format = []<class... Args>(Pattern<Args...> pattern, const Args&... arguments) {
  return [&](const auto&... native) {
    return detail::format_arguments(pattern, fmt::make_format_args(native...));
  }(detail::printed(arguments)...);
};

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += format("{}{}", before, item);
    before = separator;
  }
  return text;
}

template <class T>
detail::Printed<T> detail::printed(const T& value) {
  if constexpr (is_native<T>) {
    return value;
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (requires { value.native(); }) {
    const std::u8string path = value.u8string();
    return std::string(path.begin(), path.end());
  } else if constexpr (requires { value.begin(); }) {
    return "[" + join(value, ",") + "]";
  } else {
    return std::string(to_string(value));
  }
}

// A name from a user or a file, in double quotes, with quotes and control characters escaped.
std::string quote(std::string_view name);

// Of ASCII's letters alone, whatever the locale.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

// Whether all of `text` is a number that T can hold. The locale plays no part.
template <class T>
bool parse_number(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace weft
