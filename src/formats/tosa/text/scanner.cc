#include "formats/tosa/text/scanner.h"

#include <algorithm>

#include "base/error.h"
#include "formats/diagnostics.h"

namespace weft::tosa::text {
namespace {

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool continues_word(char c) {
  return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_among(c, "_$.-+");
}

}  // namespace

void Scanner::advance(size_t length) {
  constexpr std::string_view blanks = " \t\r\n";
  size_t end = text_.find_first_not_of(blanks, offset_ + length);
  while (end < text_.size() && text_.substr(end).starts_with("//"))
    end = text_.find_first_not_of(blanks, text_.find_first_of("\r\n", end));
  offset_ = std::min(end, text_.size());
}

std::string_view Scanner::next_word() const {
  const std::string_view from = rest();
  size_t length = is_among(next(), "%#!^") ? 1 : 0;
  while (length < from.size() && continues_word(from[length]) && !from.substr(length).starts_with("->")) ++length;
  return from.substr(0, length);
}

bool Scanner::accept(std::string_view symbol) {
  if (!rest().starts_with(symbol)) return false;
  advance(symbol.size());
  return true;
}

bool Scanner::accept_word(std::string_view word) { return next_word() == word && accept(word); }

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) refuse_next(format("'{}'", symbol));
}

std::string_view Scanner::word(std::string_view what) {
  const std::string_view found = next_word();
  if (found.empty()) refuse_next(what);
  advance(found.size());
  return found;
}

std::string_view Scanner::raw_string() {
  if (next() != '"') refuse_next("a string");
  const std::string_view from = rest();
  for (size_t at = 1; at < from.size() && from[at] != '\n'; ++at) {
    if (from[at] == '"') {
      advance(at + 1);
      return from.substr(1, at - 1);
    }
    if (from[at] == '\\') ++at;
  }
  refuse("this string never ends");
}

std::string Scanner::string() {
  const Scanner start = *this;
  const std::string_view raw = raw_string();
  std::string contents;
  for (size_t at = 0; at < raw.size(); ++at) {
    if (raw[at] != '\\') {
      contents += raw[at];
    } else if (const size_t letter = std::string_view("\"\\nt").find(raw[++at]); letter != std::string_view::npos) {
      contents += "\"\\\n\t"[letter];
    } else if (at + 1 < raw.size() && hex_digit(raw[at]) >= 0 && hex_digit(raw[at + 1]) >= 0) {
      contents += static_cast<char>(hex_digit(raw[at]) * 16 + hex_digit(raw[at + 1]));
      ++at;
    } else {
      start.refuse("this string has an unknown escape");
    }
  }
  return contents;
}

std::string Scanner::name() {
  accept("@");
  return next() == '"' ? string() : std::string(word("a name"));
}

int64_t Scanner::integer(int64_t least, int64_t most) {
  int64_t value = 0;
  if (!parse_number(next_word(), value) || value < least || value > most)
    refuse_next(format("an integer from {} to {}", least, most));
  advance(next_word().size());
  return value;
}

void Scanner::list(std::string_view closing, FunctionRef<void()> entry) {
  if (accept(closing)) return;
  entry();
  while (accept(",")) entry();
  if (!accept(closing)) refuse_next(format("',' or '{}'", closing));
}

void Scanner::skip_brackets() {
  const Scanner start = *this;
  for (size_t depth = 0; !at_end();) {
    if (next() == '"') {
      raw_string();
    } else if (!accept("->") && !accept(">=")) {
      if (is_among(next(), "([{<")) ++depth;
      if (is_among(next(), ")]}>")) --depth;
      advance(std::max<size_t>(next_word().size(), 1));
      if (depth == 0) return;
    }
  }
  start.refuse("this bracket is never closed");
}

void Scanner::skip_value() {
  for (bool goes_on = true; goes_on; goes_on = accept("::") || accept(":") || accept("->")) {
    accept("@");
    if (next() == '"') {
      raw_string();
    } else if (is_among(next(), "([{<")) {
      skip_brackets();
    } else {
      word("a value");
      if (is_among(next(), "(<[")) skip_brackets();
    }
  }
}

void Scanner::refuse_next(std::string_view expected) const {
  constexpr size_t shown = 40;
  std::string_view token = next_word().substr(0, shown);
  if (token.empty()) {  // One character, of any number of bytes.
    token = rest().substr(0, 1);
    while (token.size() < std::min<size_t>(rest().size(), 4) &&
           (static_cast<unsigned char>(rest()[token.size()]) & 0xc0U) == 0x80)
      token = rest().substr(0, token.size() + 1);
  }
  refuse("expected {}, but found {}", expected, at_end() ? "the end of the file" : quote(token));
}

void Scanner::raise(std::string_view cause, bool is_unsupported) const try {
  refuse_text(origin_, text_, offset_, cause);
} catch (const Error& error) {
  ErrorParts parts(error);
  if (is_unsupported) parts.kind = ErrorKind::unsupported;
  parts.raise();
}

}  // namespace weft::tosa::text
