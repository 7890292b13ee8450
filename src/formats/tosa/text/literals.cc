#include "formats/tosa/text/literals.h"

#include <charconv>
#include <cstring>
#include <limits>

#include "formats/tosa/elements.h"
#include "formats/tosa/text/spelling.h"

namespace weft::tosa::text {
namespace {

// The element's bits. An integer may be written signed or unsigned, and a float as its bits in hexadecimal.
uint64_t read_element(Scanner& in, DType type) {
  if (type == DType::boolean && in.accept_word("true")) return 1;
  if (type == DType::boolean && in.accept_word("false")) return 0;
  const std::string_view word = in.next_word();
  const uint64_t width = type == DType::boolean ? 1 : stored_bytes(type, 2) * 4;
  uint64_t bits = 0;
  bool is_valid = false;
  if (word.starts_with("0x")) {
    const auto [end, error] = std::from_chars(word.data() + 2, word.data() + word.size(), bits, 16);
    is_valid = error == std::errc() && end == word.data() + word.size() && (width == 64 || bits >> width == 0);
  } else if (double real = 0; is_float(type)) {
    is_valid = parse_number(word, real);
    Scalar::from_real(data_type(type), real).store(&bits);
  } else if (int64_t integer = 0; parse_number(word, integer)) {
    is_valid = width == 64 || integer >> width == 0 || integer >> (width - 1) == -1;
    bits = static_cast<uint64_t>(integer) & (~uint64_t{0} >> (64 - width));
  }
  if (!is_valid) in.refuse_next(format("a value of {}", element_name(type)));
  in.advance(word.size());
  return bits;
}

// Fills zeroed bytes.
struct Elements {
  DType type;
  int64_t count;
  std::span<std::byte> bytes;
  size_t width = stored_bytes(type, 1);

  void put(int64_t index, uint64_t bits) const {
    if (type == DType::int4) {
      bytes[index / 2] |= static_cast<std::byte>((bits & 15U) << (index % 2 * 4));
    } else {
      std::memcpy(&bytes[index * width], &bits, width);
    }
  }

  void fill(uint64_t bits) const {
    for (int64_t index = 0; bits != 0 && index < count; ++index) put(index, bits);
  }

  void read_lists(Scanner& in, std::span<const int32_t> shape, int64_t& index) const {
    if (shape.empty()) return put(index++, read_element(in, type));
    in.expect("[");
    for (int32_t entry = 0; entry < shape[0]; ++entry) {
      if (entry > 0 && !in.accept(",")) in.refuse_next(format("',' in a list of {}", shape[0]));
      read_lists(in, shape.subspan(1), index);
    }
    if (!in.accept("]")) in.refuse_next(format("']' after a list of {}", shape[0]));
  }

  // A resource starts with its alignment, in four bytes.
  void read_hex(const Scanner& place, bool is_resource) const {
    std::string_view digits = Scanner(place).raw_string();
    const size_t start = is_resource ? 10 : 2;
    if (!digits.starts_with("0x") || digits.size() < start || digits.size() % 2 != 0 ||
        !std::ranges::all_of(digits.substr(2), [](char c) { return hex_digit(c) >= 0; })) {
      place.refuse("expected 0x and pairs of hexadecimal digits");
    }
    digits.remove_prefix(start);
    const uint64_t length = digits.size() / 2;
    const auto byte = [&](size_t at) {
      return static_cast<uint64_t>(hex_digit(digits[2 * at])) * 16 + hex_digit(digits[2 * at + 1]);
    };
    const auto element = [&](int64_t index) {
      uint64_t bits = 0;
      for (size_t at = 0; at < width; ++at) bits |= byte(index * width + at) << (8 * at);
      return type == DType::boolean ? std::min<uint64_t>(bits, 1) : bits;
    };
    if (length == count * width) {
      for (int64_t index = 0; index < count; ++index) put(index, element(index));
    } else if (type == DType::boolean && std::cmp_equal(length, (count + 7) / 8)) {  // Up to MLIR 22, a bit each.
      for (int64_t index = 0; index < count; ++index) put(index, byte(index / 8) >> (index % 8) & 1U);
    } else if (is_resource && length == bytes.size()) {  // int4, packed.
      for (size_t at = 0; at < length; ++at) bytes[at] = static_cast<std::byte>(byte(at));
    } else if (!is_resource && length == width) {
      fill(element(0));
    } else {
      place.refuse("the data have {} bytes, but {} elements of {} take {}", length, count, element_name(type),
                   count * width);
    }
  }
};

Type literal_type(const Syntax& syntax, Scanner in) {
  if (!in.accept_word("dense") && !in.accept_word("dense_resource"))
    in.refuse_next("dense<...> or dense_resource<...>");
  if (in.next() != '<') in.refuse_next("'<'");
  in.skip_brackets();
  in.expect(":");
  Type type = syntax.type(in);
  check_element_type(type);
  if (type.is_int64) type.place.decline("TOSA 1.0 has no constants of i64");
  if (type.is_unranked || std::ranges::any_of(type.shape, [](int32_t size) { return size < 0; }))
    type.place.refuse("a constant's sizes must be known");
  return type;
}

}  // namespace

void check_element_type(const Type& type) {
  if (type.element == DType::unknown) type.place.decline("TOSA 1.0 lacks this type");
}

double read_number(const Syntax& syntax, Scanner in, DType expected) {
  const uint64_t bits = read_element(in, expected);
  if (in.accept(":")) {
    const Type type = syntax.type(in);
    if (type.element != expected) type.place.refuse_next(format("the operand's type, {}", element_name(expected)));
  }
  return load_element(expected, std::as_bytes(std::span(&bits, 1))).real();
}

Literal::Literal(const Syntax& syntax, Scanner in) : syntax_(syntax), start_(in), type_(literal_type(syntax, in)) {}

uint64_t Literal::byte_length() const { return stored_bytes(type_.element, element_count(type_.shape)); }

Memory Literal::read() const {
  Memory memory(byte_length());
  const Elements elements{type_.element, element_count(type_.shape), memory.bytes()};
  Scanner in = start_;
  const bool is_resource = in.word("dense") == "dense_resource";
  in.expect("<");
  if (is_resource) {
    const std::string name = in.name();
    const Scanner* data = syntax_.resource(name);
    if (data == nullptr)
      start_.refuse("the file lacks the resource {}; it may have been printed without its large constants",
                    quote(name));
    elements.read_hex(*data, true);
  } else if (in.next() == '"') {
    elements.read_hex(in, false);
    in.raw_string();
  } else if (int64_t index = 0; in.next() == '[') {
    elements.read_lists(in, type_.shape, index);
  } else if (elements.count > 0 || in.next() != '>') {
    elements.fill(read_element(in, type_.element));
  }
  in.expect(">");
  return memory;
}

// <-127:127>:f32, 0.5:3>, or for each position along an axis, :f32:0, {0.5:3, 0.25}>
Quantization read_quantization(const Type& type) {
  Scanner in = type.quantization.value();
  if (in.next() == '<') in.skip_brackets();
  in.expect(":");
  in.word("a float type");
  Quantization result;
  const bool has_axis = in.accept(":");
  if (has_axis) result.axis = static_cast<int>(in.integer(0, std::ssize(type.shape) - 1));
  in.expect(",");
  const auto pair = [&] {
    double scale = 0;
    if (!parse_number(in.next_word(), scale)) in.refuse_next("a scale");
    in.word("a scale");
    result.scales.push_back(static_cast<float>(Scalar::from_real(float32, scale).real()));
    result.zero_points.push_back(
        in.accept(":") ? in.integer(std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()) : 0);
  };
  if (has_axis) {
    in.expect("{");
    in.list("}", pair);
    if (std::ssize(result.scales) != type.shape[result.axis])
      type.place.refuse("there must be a scale for each position along axis {}", result.axis);
  } else {
    pair();
  }
  return result;
}

}  // namespace weft::tosa::text
