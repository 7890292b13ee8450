#include "formats/tosa/attribute_list.h"

#include <algorithm>
#include <vector>

#include "base/format.h"

namespace weft::tosa {
namespace {

template <size_t index = 1>
OpAttributes defaults_from(Op op) {
  if constexpr (index == std::variant_size_v<OpAttributes>) {
    return kind::Empty{op};
  } else {
    using Kind = std::variant_alternative_t<index, OpAttributes>;
    return op == Kind::op ? Kind{} : defaults_from<index + 1>(op);
  }
}

std::string_view word_for(Choice auto choice) {
  const size_t index = static_cast<size_t>(choice) - 1;
  return index < words(choice).size() ? words(choice)[index] : "unknown";
}

std::string shown(const auto& value) { return format("{}", value); }
std::string shown(std::string_view text) { return quote(text); }
std::string shown(std::span<const std::byte> bytes) {
  std::vector<int> numbers;
  for (const std::byte byte : bytes) numbers.push_back(std::to_integer<int>(byte));
  return format("{}", numbers);
}

}  // namespace

OpAttributes default_attributes(Op op) { return defaults_from(op); }

std::string_view to_string(ResizeMode mode) { return word_for(mode); }
std::string_view to_string(NanPropagationMode mode) { return word_for(mode); }
std::string_view to_string(RoundingMode mode) { return word_for(mode); }
std::string to_string(Op op) { return op.name() ? std::string(*op.name()) : format("number {}", op.get()); }

std::string to_string(const OperatorKind& kind) {
  std::vector<std::string> fields;
  for_each_attribute(kind.attributes(), [&](const char* name, const auto& value) {
    fields.push_back(format("{}: {}", name, shown(value)));
  });
  return to_string(kind.op()) + (fields.empty() ? "" : " {" + join(fields, ", ") + "}");
}

bool kind::Custom::operator==(const Custom& other) const {
  return operator_name == other.operator_name && domain_name == other.domain_name &&
         std::ranges::equal(implementation_attrs, other.implementation_attrs);
}

}  // namespace weft::tosa
