#include "formats/text_file.h"

#include <algorithm>
#include <string>

#include "base/error.h"

namespace weft {
namespace {

bool begins_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }
size_t characters(std::string_view text) { return std::ranges::count_if(text, begins_character); }

}  // namespace

std::string_view as_text(std::span<const std::byte> bytes, std::string_view origin) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::invalid_file, "{}: the text is UTF-16; save it as UTF-8", origin);
  }
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

void refuse_text(std::string_view origin, std::string_view text, size_t offset, std::string_view cause) {
  offset = std::min(offset, text.size());
  const std::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;  // 0 on the first line.

  // A line may be a whole file.
  constexpr size_t reach = 80;
  size_t begin = offset - std::min(offset - line_start, reach);
  size_t end = std::min({text.find_first_of("\r\n", offset), offset + reach, text.size()});
  while (begin < offset && !begins_character(text[begin])) ++begin;
  while (end > offset && end < text.size() && !begins_character(text[end])) --end;
  std::string shown(text.substr(begin, end - begin));
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' '; }, ' ');

  fail(ErrorKind::invalid_file, "{}:{}:{}: {}\n{}\n{}^", origin, std::ranges::count(before, '\n') + 1,
       characters(before.substr(line_start)) + 1, cause, shown, std::string(characters(before.substr(begin)), ' '));
}

}  // namespace weft
