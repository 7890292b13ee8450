// The tokens of the text form. A method either takes its token and the blanks after it, or throws a syntax error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weft/number.h"

namespace weft::webnn {

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view origin);

  bool at_end() const { return offset_ == text_.size(); }
  char next() const { return at_end() ? '\0' : text_[offset_]; }
  // The name that comes next, if one does.
  std::string_view next_name() const;

  // These take the token only if it is next.
  bool accept(char symbol);
  bool accept(std::string_view word);

  void expect(char symbol);
  // A semicolon, and any `// remark` on the rest of its line, as torch2webnn writes.
  void end_node();
  std::string name(std::string_view what);
  std::string string();
  Number number();
  int64_t size(std::string_view what, int64_t most);

  size_t offset() const { return offset_; }
  // "net.webnn:12"
  std::string place() const;
  [[noreturn]] void refuse(std::string_view cause, size_t offset) const;
  [[noreturn]] void refuse_next(std::string_view expected) const;

 private:
  void advance(size_t length);

  std::string_view text_;
  std::string_view origin_;
  size_t offset_ = 0;
  int64_t line_ = 1;
};

}  // namespace weft::webnn
