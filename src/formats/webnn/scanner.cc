#include "formats/webnn/scanner.h"

#include <algorithm>

#include "base/error.h"
#include "base/parse_number.h"
#include "formats/text_file.h"
#include "formats/webnn/document.h"

namespace weft::webnn {
namespace {

// What may be meant as a number.
std::string_view numeral(std::string_view text) {
  const auto belongs = [](char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '+' || c == '-'; };
  return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view origin) : text_(text), origin_(origin) { advance(0); }

void Scanner::advance(size_t length) {
  size_t end = text_.find_first_not_of(" \t\r\n", offset_ + length);
  while (end < text_.size() && text_[end] == '#') {
    end = text_.find_first_not_of(" \t\r\n", text_.find_first_of("\r\n", end));
  }
  end = std::min(end, text_.size());
  line_ += std::ranges::count(text_.substr(offset_, end - offset_), '\n');
  offset_ = end;
}

std::string_view Scanner::next_name() const {
  if (!begins_name(next())) return {};
  return {text_.begin() + offset_, std::find_if_not(text_.begin() + offset_ + 1, text_.end(), continues_name)};
}

bool Scanner::accept(char symbol) {
  if (next() != symbol) return false;
  advance(1);
  return true;
}

bool Scanner::accept(std::string_view word) {
  if (next_name() != word) return false;
  advance(word.size());
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol)) refuse_next(format("'{}'", symbol));
}

void Scanner::end_node() {
  if (next() != ';') refuse_next("';'");
  const std::string_view rest = text_.substr(offset_);
  const bool has_remark = rest.substr(std::min(rest.find_first_not_of(" \t", 1), rest.size())).starts_with("//");
  advance(has_remark ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
}

std::string Scanner::name(std::string_view what) {
  const std::string_view name = next_name();
  if (name.empty()) refuse_next(what);
  advance(name.size());
  return std::string(name);
}

std::string Scanner::string() {
  if (next() != '"') refuse_next("a string");
  std::string contents;
  for (size_t at = offset_ + 1; at < text_.size(); ++at) {
    if (text_[at] == '"') {
      advance(at + 1 - offset_);
      return contents;
    }
    if (text_.substr(at).starts_with("\\\"") || text_.substr(at).starts_with("\\\\")) ++at;
    contents += text_[at];
  }
  refuse("this string never ends", offset_);
}

Number Scanner::number() {
  const std::string_view token = numeral(text_.substr(offset_));
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  if (digits.empty() || !is_digit(digits[0])) refuse_next("a number");
  Number number;
  if (int64_t integer = 0; parse_number(token, integer)) {
    number = integer;
  } else if (uint64_t wide = 0; parse_number(token, wide)) {
    number = wide;
  } else if (double real = 0; parse_number(token, real)) {
    number = real;
  } else {
    refuse_next("a number that a double can hold");
  }
  advance(token.size());
  return number;
}

int64_t Scanner::size(std::string_view what, int64_t most) {
  const std::string_view token = numeral(text_.substr(offset_));
  int64_t size = 0;
  if (!parse_number(token, size) || size < 0 || size > most) refuse_next(format("{} from 0 to {}", what, most));
  advance(token.size());
  return size;
}

std::string Scanner::place() const { return format("{}:{}", origin_, line_); }

void Scanner::refuse(std::string_view cause, size_t offset) const { refuse_text(origin_, text_, offset, cause); }

void Scanner::refuse_next(std::string_view expected) const {
  constexpr size_t shown = 40;
  const std::string_view rest = text_.substr(offset_, shown);
  std::string_view token = numeral(rest);
  if (token.empty()) {  // One character, of any number of bytes.
    token = rest.substr(0, 1);
    while (token.size() < rest.size() && (static_cast<unsigned char>(rest[token.size()]) & 0xc0U) == 0x80) {
      token = rest.substr(0, token.size() + 1);
    }
  }
  refuse(format("expected {}, but found {}", expected, at_end() ? "the end of the file" : quote(token)), offset_);
}

}  // namespace weft::webnn
