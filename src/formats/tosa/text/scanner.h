// The tokens of MLIR's text. A scanner is a position, and is cheap to copy.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/format.h"
#include "base/function_ref.h"

namespace weft::tosa::text {

// A method either takes its token and the blanks and comments after it, or throws an error with the line and column.
class Scanner {
 public:
  Scanner(std::string_view text, std::string_view origin) : text_(text), origin_(origin) { advance(0); }

  size_t offset() const { return offset_; }
  bool at_end() const { return offset_ == text_.size(); }
  char next() const { return at_end() ? '\0' : text_[offset_]; }
  std::string_view rest() const { return text_.substr(offset_); }
  // `tosa.add`, `%arg0`, `#loc`, `-1.5e+3` or nothing.
  std::string_view next_word() const;

  // These take the token only if it is next.
  bool accept(std::string_view symbol);
  bool accept_word(std::string_view word);

  void expect(std::string_view symbol);
  std::string_view word(std::string_view what);
  // What lies between the quotes, with its escapes as they are.
  std::string_view raw_string();
  std::string string();
  // A word, a string, or either after `@`.
  std::string name();
  int64_t integer(int64_t least, int64_t most);
  // Entries between commas, once the opening bracket has been taken.
  void list(std::string_view closing, FunctionRef<void()> entry);
  // An attribute, a type or a location, whatever its dialect.
  void skip_value();
  // From an opening bracket to the one that closes it.
  void skip_brackets();
  void advance(size_t length);

  template <class... Args>
  [[noreturn]] void refuse(Pattern<Args...> cause, const Args&... arguments) const {
    raise(format(cause, arguments...), false);
  }
  // For what is valid MLIR, but not TOSA 1.0.
  template <class... Args>
  [[noreturn]] void decline(Pattern<Args...> cause, const Args&... arguments) const {
    raise(format(cause, arguments...), true);
  }
  [[noreturn]] void refuse_next(std::string_view expected) const;

 private:
  [[noreturn]] void raise(std::string_view cause, bool is_unsupported) const;

  std::string_view text_;
  std::string_view origin_;
  size_t offset_ = 0;
};

// From 0 to 15, or -1.
constexpr int hex_digit(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

}  // namespace weft::tosa::text
