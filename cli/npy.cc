#include "npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/diagnostics.h"
#include "tools/elements.h"

namespace weft::cli {
namespace {

constexpr std::string_view signature = "\x93NUMPY";
constexpr size_t length_offset = signature.size() + 2;  // After the major and minor versions.

// clang-format off
constexpr auto type_codes = std::to_array<std::pair<std::string_view, DataType>>({
    {"b1", boolean}, {"f2", float16}, {"f4", float32}, {"f8", float64},
    {"i1", int8},    {"i2", int16},   {"i4", int32},   {"i8", int64},
    {"u1", uint8},   {"u2", uint16},  {"u4", uint32},  {"u8", uint64},
    // NumPy lacks these. It saves those of the package ml_dtypes as raw bytes, or with a code that it cannot load.
    {"V2", bfloat16}, {"V1", float8_e4m3fn}, {"f1", float8_e5m2}});
// clang-format on

struct Header {
  OperandDescriptor descriptor;
  bool big_endian = false;
  bool column_major = false;
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, with the keys in any order.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    list_until("}", [&] {
      const std::string_view key = string();
      if (std::erase(missing, key) == 0) fail(ErrorKind::invalid_file, "the header has a stray key {}", quote(key));
      expect(":");
      if (key == "descr") type();
      if (key == "fortran_order") order();
      if (key == "shape") shape();
    });
    if (!missing.empty()) fail(ErrorKind::invalid_file, "the header lacks {}", quote(missing[0]));
    return header_;
  }

 private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(token);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail(ErrorKind::invalid_file, "the header is damaged: expected {} at {}", expected, quote(rest_.substr(0, 20)));
  }

  template <class Item>
  void list_until(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const size_t end = accept("'") ? rest_.find('\'') : (accept("\"") ? rest_.find('"') : std::string_view::npos);
    if (end == std::string_view::npos) refuse("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  void type() {
    if (accept("[")) fail(ErrorKind::unsupported, "expected an array of numbers, but found one of records");
    const std::string_view text = string();
    const std::string_view code = text.substr(std::min(text.find_first_not_of("<>|="), text.size()));
    if (code.starts_with('O')) fail(ErrorKind::unsupported, "expected an array of numbers, but found pickled objects");
    const auto* found = std::ranges::find(type_codes, code, &decltype(type_codes)::value_type::first);
    if (found == type_codes.end()) {
      fail(ErrorKind::unsupported, "expected an array of bools, integers or floats, but its type is {}", quote(text));
    }
    header_.descriptor.data_type = found->second;
    header_.big_endian = text.starts_with('>');
  }

  void order() {
    header_.column_major = accept("True");
    if (!header_.column_major) expect("False");
  }

  void shape() {
    std::vector<int64_t>& sizes = header_.descriptor.shape;
    expect("(");
    list_until(")", [&] {
      if (std::ssize(sizes) == max_rank) fail(ErrorKind::unsupported, "the array has more than {} axes", max_rank);
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      if (error != std::errc()) refuse("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // As Python 2 wrote them.
    });
  }

  std::string_view rest_;
  Header header_;
};

// As Arm's TOSA tools save the types that have no code which NumPy can load.
DataType saved_as(DataType type) {
  if (type == int4) return int8;
  return type == uint4 || type == float8_e5m2 ? uint8 : type;
}

void copy_transposed(const OperandDescriptor& descriptor, const std::byte* column_major, std::byte* row_major) {
  const size_t width = element_size(descriptor.data_type);
  const int64_t count = descriptor.element_count();
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t size : descriptor.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::copy_n(column_major + from * width, width, row_major + to * width);
  }
}

}  // namespace

Constant parse_npy(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!text.starts_with(signature)) refuse_foreign_file(bytes, "a NumPy array (.npy)");
  const auto need = [&](size_t length, const std::string& what) {
    if (length > bytes.size()) {
      fail(ErrorKind::invalid_file, "the file is cut short: it has {} bytes, and {} needs {}", bytes.size(), what,
           length);
    }
  };
  need(length_offset + sizeof(uint32_t), "a header");
  const int version = std::to_integer<int>(bytes[signature.size()]);
  if (version < 1 || version > 3) {
    fail(ErrorKind::unsupported, "expected .npy version 1, 2 or 3, but found {}", version);
  }
  const DataType length_type = version == 1 ? uint16 : uint32;
  const size_t start = length_offset + element_size(length_type);
  const size_t length = Scalar::load(length_type, &bytes[length_offset]).integer();
  need(start + length, "its header");
  const auto [descriptor, big_endian, column_major] = HeaderParser(text.substr(start, length)).parse();
  need(start + length + descriptor.byte_length(), to_string(descriptor));
  const std::span<const std::byte> elements = bytes.subspan(start + length);
  if (elements.size() > descriptor.byte_length()) {
    fail(ErrorKind::invalid_file, "expected one array, but {} more bytes follow {}",
         elements.size() - descriptor.byte_length(), descriptor);
  }

  Memory memory(elements.size());
  if (column_major) {
    copy_transposed(descriptor, elements.data(), memory.data());
  } else {
    std::copy_n(elements.data(), elements.size(), memory.data());
  }
  const size_t width = element_size(descriptor.data_type);
  for (size_t at = 0; big_endian && at < memory.size(); at += width) {
    std::ranges::reverse(memory.bytes().subspan(at, width));
  }
  return {descriptor, std::move(memory)};
}

Constant restore_type(const Constant& array, DataType type) {
  const auto& [stored, shape] = array.descriptor();
  const bool is_raw = stored == float8_e4m3fn;
  if (saved_as(type) == type || (stored != saved_as(type) && !is_raw)) return array;
  const OperandDescriptor descriptor{type, shape};
  if (bit_width(type) == 8) return array.reinterpreted(descriptor);
  Memory packed(descriptor.byte_length());
  for (size_t index = 0; index < array.bytes().size(); ++index) {
    const Scalar element = array.element(index);
    if (!is_raw && element.cast(type).integer() != element.integer()) {
      fail(ErrorKind::invalid_argument, "it holds {}, which is not a value of {}", element, type);
    }
    packed.data()[index / 2] |= (array.bytes()[index] & std::byte{15}) << (index % 2 * 4);
  }
  return {descriptor, std::move(packed)};
}

std::span<const std::byte> npy_elements(const OperandDescriptor& descriptor, std::span<const std::byte> bytes,
                                        Memory& spare) {
  if (bit_width(descriptor.data_type) != 4) return bytes;
  spare = Memory(descriptor.element_count());
  for (size_t index = 0; index < spare.size(); ++index)
    tools::Elements(descriptor, bytes)[index].store(spare.data(), index);
  return spare.bytes();
}

std::string npy_header(const OperandDescriptor& descriptor) {
  const auto* found =
      std::ranges::find(type_codes, saved_as(descriptor.data_type), &decltype(type_codes)::value_type::second);
  ensure(found != type_codes.end(), "every type is saved as one that has a code");
  // Spelt as NumPy and ml_dtypes spell it, since some readers only compare the text.
  const char order = element_size(found->second) == 1 && found->second != float8_e4m3fn ? '|' : '<';
  std::string text = format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", order, found->first,
                            join(descriptor.shape, ", "), descriptor.shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  constexpr int64_t start = length_offset + sizeof(uint16_t);
  const int64_t length = round_up(start + std::ssize(text) + 1, 64) - start;
  text.resize(length - 1, ' ');
  return std::string(signature) + '\1' + '\0' + static_cast<char>(length % 256) + static_cast<char>(length / 256) +
         text + '\n';
}

}  // namespace weft::cli
