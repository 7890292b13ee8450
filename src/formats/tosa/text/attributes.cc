#include "formats/tosa/text/attributes.h"

#include <cmath>
#include <limits>
#include <set>

#include "formats/tosa/attribute_list.h"
#include "formats/tosa/elements.h"
#include "formats/tosa/text/literals.h"
#include "formats/tosa/text/spelling.h"

namespace weft::tosa::text {
namespace {

struct AttributeParser {
  const Syntax& syntax;
  DType operand;
  std::deque<std::string>& strings;
  Scanner in;

  void operator()(bool& to) {
    to = in.accept_word("true");
    if (!to && !in.accept_word("false")) in.refuse_next("true or false");
  }
  void operator()(int32_t& to) {
    to = static_cast<int32_t>(in.integer(std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()));
  }
  void operator()(double& to) const { to = read_number(syntax, in, operand); }
  void operator()(DType& to) {
    const Type type = syntax.type(in);
    check_element_type(type);
    if (type.is_int64) type.place.decline("TOSA 1.0 has no sums of i64");
    to = type.element;
  }
  void operator()(std::string_view& to) { to = strings.emplace_back(in.string()); }
  void operator()(std::span<const std::byte>& to) { to = std::as_bytes(std::span(strings.emplace_back(in.string()))); }
  void operator()(Axes& to) { to = Axes(integers()); }

  template <size_t count>
  void operator()(std::array<int32_t, count>& to) {
    const Scanner start = in;
    const std::vector<int32_t> entries = integers();
    if (entries.size() != count) start.refuse("expected {} integers, but found {}", count, entries.size());
    std::ranges::copy(entries, to.begin());
  }

  // IGNORE, "IGNORE" or #tosa.nan_mode<IGNORE>
  template <Choice Mode>
  void operator()(Mode& to) {
    if (in.accept("#tosa.")) {
      in.word("a mode");
      in.expect("<");
    }
    const auto choices = words(to);
    const auto found = std::ranges::find(choices, lower_case(Scanner(in).name()));
    if (found == choices.end()) in.refuse_next("one of " + upper_case(join(choices, ", ")));
    to = static_cast<Mode>(found - choices.begin() + 1);
  }

  // array<i64: 1, 2> or [1, 2]
  std::vector<int32_t> integers() {
    const bool is_array = in.accept_word("array");
    in.expect(is_array ? "<" : "[");
    if (is_array) {
      in.word("a type");
      in.accept(":");
    }
    std::vector<int32_t> entries;
    in.list(is_array ? ">" : "]", [&] {
      if (entries.size() == Axes::capacity) in.refuse("a list may have {} entries at most", Axes::capacity);
      (*this)(entries.emplace_back());
    });
    return entries;
  }
};

struct AttributePrinter {
  DType operand;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int32_t value) const { return format("{} : i32", value); }
  std::string operator()(double value) const {
    const std::vector<std::byte> stored = stored_element(operand, Scalar::from_real(data_type(operand), value));
    return format("{} : {}", print_element(operand, stored, 0), element_name(operand));
  }
  std::string operator()(DType type) const { return std::string(element_name(type)); }
  std::string operator()(std::string_view contents) const { return print_string(contents); }
  std::string operator()(std::span<const std::byte> bytes) const {
    return print_string({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  std::string operator()(const Axes& axes) const {
    return format("array<i32{}{}>", axes.size() > 0 ? ": " : "", join(axes, ", "));
  }
  template <size_t count>
  std::string operator()(const std::array<int32_t, count>& list) const {
    return format("array<i64: {}>", join(list, ", "));
  }
  std::string operator()(ResizeMode mode) const { return format("#tosa.resize_mode<{}>", upper_case(to_string(mode))); }
  std::string operator()(NanPropagationMode mode) const {
    return format("#tosa.nan_mode<{}>", upper_case(to_string(mode)));
  }
  std::string operator()(RoundingMode mode) const {
    return format("#tosa.rounding_mode<{}>", upper_case(to_string(mode)));
  }
};

}  // namespace

OpAttributes parse_attributes(const Syntax& syntax, const Operation& stated, Op op, DType operand,
                              std::deque<std::string>& strings) {
  OpAttributes attributes = default_attributes(op);
  std::set<std::string_view> known;
  if (op == Op::CONST || op == Op::CONST_SHAPE) known = {"values"};
  if (op == Op::VARIABLE_READ || op == Op::VARIABLE_WRITE) known = {"name"};
  for_each_attribute(attributes, [&](std::string_view name, auto& member) {
    if (names_region(name)) return;
    known.insert(name);
    if (const auto found = stated.attributes.find(name); found != stated.attributes.end()) {
      AttributeParser{syntax, operand, strings, found->second}(member);
    } else if (name != "nan_mode" && name != "local_bound") {
      stated.place.refuse("{} lacks the attribute {}", stated.name, name);
    }
  });
  for (const auto& [name, value] : stated.attributes) {
    // A name with a dialect's prefix only annotates. TOSA 1.1 gives CAST a flag, which is harmless unless set.
    if (known.contains(name) || name.find('.') != std::string::npos) continue;
    if (op == Op::CAST && name == "input_unsigned" && value.next_word() == "false") continue;
    value.decline("{} has no attribute {} in TOSA 1.0", stated.name, quote(name));
  }
  return attributes;
}

std::string print_attributes(const OpAttributes& attributes, DType operand) {
  std::vector<std::string> fields;
  for_each_attribute(attributes, [&](std::string_view name, const auto& value) {
    if (!names_region(name)) fields.push_back(format("{} = {}", name, AttributePrinter{operand}(value)));
  });
  return join(fields, ", ");
}

std::string print_string(std::string_view contents) {
  std::string printed = "\"";
  for (const char c : contents) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    printed += is_plain ? std::string(1, c) : format("\\{:02X}", static_cast<unsigned char>(c));
  }
  return printed + '"';
}

std::string print_element(DType type, std::span<const std::byte> data, int64_t index) {
  const Scalar element = load_element(type, data, index);
  if (type == DType::boolean) return element.integer() != 0 ? "true" : "false";
  if (!is_float(type)) return std::to_string(element.integer());
  if (std::isfinite(element.real())) return format("{:.8e}", element.real());  // Nine digits tell any float32s apart.
  const size_t width = stored_bytes(type, 1);
  std::string bits = "0x";
  for (size_t at = width; at-- > 0;) bits += format("{:02X}", std::to_integer<int>(data[index * width + at]));
  return bits;
}

}  // namespace weft::tosa::text
