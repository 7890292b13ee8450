#include "formats/diagnostics.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "base/error.h"

namespace weft {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view lfs_pointer = "version https://git-lfs";
constexpr std::string_view annex_pointer = "/annex/objects/";

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr auto signatures = std::to_array<Signature>({
    {0, lfs_pointer, "a Git LFS pointer; run `git lfs pull` to fetch the file that it stands for"},
    {0, annex_pointer, "a git-annex pointer; run `git annex get` to fetch the file that it stands for"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint or an .npz file"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0, "GGUF", "a GGUF model"},
    {0, "ML\xefR", "MLIR bytecode; turn it into text with `tosa-opt FILE -o net.tosa.mlir`, or with mlir-opt"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own .ort format; use the .onnx file that it was converted from"},
    {4, "TOSA", "a TOSA graph"},
    {5, "\0\0\0{\""sv, "safetensors weights"},
});

// Without a byte-order mark or leading space.
std::string_view trimmed(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

std::string_view head_of(std::span<const std::byte> bytes) {
  constexpr size_t examined = 512;
  return {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), examined)};
}

std::string describe_text(std::string_view whole) {
  const std::string_view text = trimmed(whole);
  if (text.starts_with('<')) return "an HTML or XML page; the download probably saved a web page instead of the file";
  constexpr size_t shown = 40;
  return format("text that begins {}", quote(text.substr(0, std::min(text.find_first_of("\r\n"), shown))));
}

std::string describe(std::span<const std::byte> bytes) {
  if (bytes.empty()) return "an empty file";
  const std::string_view head = head_of(bytes);
  for (const auto& [offset, signature, description] : signatures) {
    if (offset < head.size() && head.substr(offset).starts_with(signature)) return std::string(description);
  }
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\t' || c == '\r' || c == '\n'; };
  if (std::ranges::all_of(head, is_text)) return describe_text(head);
  std::string found = format("{} bytes of something else, beginning", bytes.size());
  for (const unsigned char byte : head.substr(0, 8)) found += format(" {:02x}", byte);
  return found;
}

bool begins_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }
size_t characters(std::string_view text) { return std::ranges::count_if(text, begins_character); }

}  // namespace

void refuse_foreign_file(std::span<const std::byte> bytes, std::string_view expected) {
  fail(ErrorKind::invalid_file, "expected {}, but found {}", expected, describe(bytes));
}

bool is_failed_download(std::span<const std::byte> bytes) {
  // Each is too long for weights to begin with it by chance.
  constexpr std::array openings{lfs_pointer, annex_pointer, "<!doctype html"sv, "<html>"sv, "<html "sv, "<?xml "sv};
  const std::string text = lower_case(trimmed(head_of(bytes)));
  return std::ranges::any_of(openings, [&](std::string_view opening) { return text.starts_with(opening); });
}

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
