#include "formats/webnn/options.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/parse_number.h"
#include "formats/webnn/document.h"
#include "ops/operator.h"

namespace weft::webnn {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The inverse of ops::show.
OptionValue parse_field(std::string_view text, SizeInSlot size_in_slot) {
  if (text.starts_with('[')) {
    std::vector<OptionValue> entries;
    for (size_t begin = 1; begin + 1 < text.size();) {
      const size_t end = text.find_first_of(",]", begin);
      entries.push_back(parse_field(text.substr(begin, end - begin), size_in_slot));
      begin = end + 1;
    }
    return entries;
  }
  if (text == "true" || text == "false") return text == "true";
  if (int slot = 0; text.starts_with('$') && parse_number(text.substr(1), slot)) return size_in_slot(slot);
  if (int64_t integer = 0; text != "-0" && parse_number(text, integer)) return integer;
  if (uint64_t integer = 0; parse_number(text, integer)) return integer;
  if (double real = 0; parse_number(text, real)) return real;
  return std::string(text);
}

Json number_to_json(const Number& number) {
  const auto* real = std::get_if<double>(&number.value);
  if (real == nullptr || std::isfinite(*real)) return {number};
  if (std::isnan(*real)) return {std::string("NaN")};
  return {std::string(*real > 0 ? "Infinity" : "-Infinity")};
}

OptionValue word_to_option(const std::string& word) {
  if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (word == "Infinity") return infinity;
  if (word == "-Infinity") return -infinity;
  return word;
}

}  // namespace

std::vector<NamedOption> options_of(const ir::Operation& operation, SizeInSlot size_in_slot) {
  const auto& definition = static_cast<const ops::Definition&>(operation.definition());
  const std::vector<ops::FieldText> fields = definition.fields(operation.options());
  const std::vector<ops::FieldText> defaults = definition.fields(definition.with_defaults(definition.kind).options());
  std::vector<NamedOption> options;
  for (size_t index = 0; index < fields.size(); ++index) {
    const auto& [name, use, text] = fields[index];
    if (use == ops::FieldUse::internal) {
      if (text != defaults[index].value) fail(ErrorKind::unsupported, "WebNN has no option {}", name);
    } else if (!text.empty()) {
      options.push_back({std::string(name), parse_field(text, size_in_slot)});
    }
  }
  return options;
}

Json to_json(const OptionValue& value) {
  if (const auto* truth = std::get_if<bool>(&value.value)) return {*truth};
  if (const auto* number = std::get_if<Number>(&value.value)) return number_to_json(*number);
  if (const auto* word = std::get_if<std::string>(&value.value)) return {*word};
  if (const auto* size = std::get_if<Dimension>(&value.value)) return to_json(*size);
  Json::List list;
  for (const OptionValue& entry : std::get<std::vector<OptionValue>>(value.value)) list.push_back(to_json(entry));
  return {std::move(list)};
}

OptionValue to_option(const Json& json) {
  if (const auto* truth = json.as<bool>()) return *truth;
  if (const auto* number = json.as<Number>()) return *number;
  if (const auto* word = json.as<std::string>()) return word_to_option(*word);
  if (json.as<Json::Object>() != nullptr) return to_size(json);
  if (json.is_null()) fail(ErrorKind::invalid_file, "a list may not hold null");
  std::vector<OptionValue> list;
  for (const Json& entry : *json.as<Json::List>()) list.push_back(to_option(entry));
  return list;
}

bool empty_means_default(std::string_view op, std::string_view key) {
  constexpr auto keys =
      std::to_array<std::string_view>({"padding", "strides", "dilations", "outputPadding", "permutation", "scales"});
  return std::ranges::count(keys, key) > 0 || (key == "axes" && (op == "resample2d" || op == "squeeze"));
}

}  // namespace weft::webnn
