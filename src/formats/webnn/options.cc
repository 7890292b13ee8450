#include "formats/webnn/options.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <map>

#include "base/error.h"
#include "base/format.h"
#include "formats/webnn/document.h"
#include "ops/catalog.h"
#include "ops/check.h"
#include "ops/operator.h"

namespace weft::webnn {
namespace {

using ops::check;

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

using Options = std::map<std::string, Json, std::less<>>;

std::string webnn_operator(const std::string& op) {
  if (op == "globalAveragePool") return "averagePool2d";
  return op == "globalMaxPool" ? "maxPool2d" : op;
}

std::string webnn_key(std::string_view op, const std::string& key) {
  static const std::map<std::string_view, std::string_view> others{{"new_shape", "newShape"},
                                                                   {"beginning_padding", "beginningPadding"},
                                                                   {"ending_padding", "endingPadding"},
                                                                   {"hidden_size", "hiddenSize"},
                                                                   {"roundingType", "outputShapeRounding"}};
  if (op == "cast" && (key == "to" || key == "type")) return "dataType";
  const auto found = others.find(key);
  return found == others.end() ? key : std::string(found->second);
}

Json take(Options& options, const std::string& key) {
  const auto entry = options.extract(key);
  return entry ? std::move(entry.mapped()) : Json();
}

bool is_unset(std::string_view op, std::string_view key, const Json& value) {
  if (const auto* list = value.as<Json::List>()) return list->empty() && empty_means_default(op, key);
  const auto* word = value.as<std::string>();
  return word != nullptr ? word->empty() : value.is_null();
}

// Old writers give an operand's number in place of its name.
std::string operand_name(const Json& value, std::string_view parameter) {
  return value.as<Number>() != nullptr ? format("operand_{}", value.size(parameter)) : value.string(parameter);
}

// An optional operand is named in an option, or else follows the required ones.
std::vector<BuilderCall::Operand> take_operands(const Node& node, const ops::Signature& signature, Options& options) {
  std::vector<BuilderCall::Operand> operands;
  const Json has_scale = take(options, "hasScale");
  take(options, "hasBias");
  const bool lacks_scale = has_scale.as<bool>() != nullptr && !*has_scale.as<bool>();
  size_t next = 0;
  for (const ops::Parameter& parameter : signature.operands()) {
    const std::string key(parameter.name);
    const bool is_optional = parameter.presence == ops::Presence::optional;
    const Json named = is_optional ? take(options, key) : Json();
    const bool is_named = !is_unset(node.op, key, named);
    if (is_named) operands.push_back({key, operand_name(named, key)});
    if (is_optional && key == "scale" && lacks_scale) continue;
    const size_t end = parameter.presence == ops::Presence::repeated ? node.operands.size() : next + 1;
    for (; next < std::min(end, node.operands.size()); ++next) {
      if (!is_named) operands.push_back({key, node.operands[next]});
    }
  }
  check(next == node.operands.size(), "there are {} operands, but it takes at most {}", node.operands.size(), next);
  return operands;
}

std::vector<int64_t> take_integers(Options& options, const std::string& key) {
  const Json json = take(options, key);
  std::vector<int64_t> integers;
  if (json.is_null()) return integers;
  for (const Json& entry : json.list(key)) {
    const auto* number = entry.as<Number>();
    const auto* integer = number != nullptr ? std::get_if<int64_t>(&number->value) : nullptr;
    integers.push_back(integer != nullptr ? *integer : entry.size("each of " + key));
  }
  return integers;
}

// ONNX's starts, ends, axes and steps, as WebNN's starts, sizes and strides.
void convert_slice(Options& options, const std::vector<Dimension>& shape) {
  const std::vector<int64_t> begins = take_integers(options, "starts");
  const std::vector<int64_t> ends = take_integers(options, "ends");
  const std::vector<int64_t> axes = take_integers(options, "axes");
  const std::vector<int64_t> steps = take_integers(options, "steps");
  const auto fits = [&](const std::vector<int64_t>& list) { return list.empty() || list.size() == begins.size(); };
  check(ends.size() == begins.size() && fits(axes) && fits(steps), "starts, ends, axes and steps must have one length");

  Json::List starts(shape.size(), {Number(0)});
  Json::List strides(shape.size(), {Number(1)});
  Json::List sizes;
  for (const Dimension& size : shape) sizes.push_back(to_json(size));
  const int64_t rank = std::ssize(shape);
  for (int64_t index = 0; index < std::ssize(begins); ++index) {
    const int64_t given = axes.empty() ? index : axes[index];
    check(given >= -rank && given < rank, "the input has no axis {}", given);
    const int64_t axis = given < 0 ? given + rank : given;
    const int64_t size = shape[axis].size.value_or(0);
    check(size > 0, "axis {} is free, so it needs sizes in place of ends", axis);
    const auto clamped = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size); };
    starts[axis] = {Number(clamped(begins[index]))};
    sizes[axis] = {Number(clamped(ends[index]) - clamped(begins[index]))};
    if (!steps.empty()) strides[axis] = {Number(steps[index])};
  }
  for (const auto& [key, list] : {std::pair("starts", starts), {"sizes", sizes}, {"strides", strides}}) {
    check(options.emplace(key, Json{list}).second, "{} does not go with ends", key);
  }
}

void to_lower_case(Json& json) {
  if (auto* word = std::get_if<std::string>(&json.value)) *word = lower_case(*word);
}

// Drops what is unset, and adds the one default that is not WebNN's. A missing axis is not taken for 0, as rustnn takes
// it, because pywebnn loses the axis when it saves.
void settle_defaults(const ops::Definition& definition, Options& options) {
  for (const ops::FieldText& field : definition.fields(definition.with_defaults(definition.kind).options())) {
    const auto given = options.find(field.name);
    if (given != options.end() && is_unset(definition.name, field.name, given->second)) options.erase(given);
    if (field.name == "resetAfter") options.emplace("resetAfter", Json{false});
  }
}

std::vector<std::byte> decode_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::vector<std::byte> bytes;
  size_t bits = 0;
  size_t count = 0;
  for (const char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t digit = digits.find(c);
    check(digit != std::string_view::npos, "data is not base64");
    bits = bits << 6U | digit;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes.push_back(static_cast<std::byte>(bits >> count));
  }
  return bytes;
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

BuilderCall to_call(const Node& node, const std::vector<Dimension>& shape) {
  BuilderCall call{webnn_operator(node.op)};
  const ops::Definition* definition = ops::find_operator(call.op);
  check(definition != nullptr, "there is no operator {}; names are WebNN's, such as \"maxPool2d\"", quote(node.op));
  with_context([&] { return ir::describe_call(node.op, node.results[0]); },
               [&] {
                 Options options;
                 for (const auto& [key, value] : node.options) {
                   check(options.emplace(webnn_key(call.op, key), value).second, "{} is given twice", quote(key));
                 }
                 const Json label = take(options, "label");
                 call.label = label.is_null() ? node.results[0] : label.string("label");
                 call.operands = take_operands(node, *definition->signature, options);
                 if (call.op == "slice" && options.contains("ends")) convert_slice(options, shape);
                 if (options.contains("dataType")) to_lower_case(options["dataType"]);
                 settle_defaults(*definition, options);
                 for (const auto& option : options) {
                   // What is still null belongs to no field, which the operator will say.
                   const auto value = [&] { return option.second.is_null() ? false : to_option(option.second); };
                   call.options.push_back({option.first, with_context([&] { return quote(option.first); }, value)});
                 }
               });
  return call;
}

Constant to_constant(const Node& node) {
  for (const auto& [key, value] : node.options) {
    check(key == "data" || key == "dataType" || key == "shape" || key == "label",
          "there is no option {}; it has data, dataType, shape", quote(key));
  }
  check(node.operands.empty() && node.results.size() == 1, "it takes no operand and has one result");
  const Json options{node.options};
  return Constant::copy_of(descriptor_of(options), decode_base64(options["data"].string("data")));
}

}  // namespace weft::webnn
