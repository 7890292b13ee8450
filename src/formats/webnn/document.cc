#include "formats/webnn/document.h"

#include <algorithm>

#include "base/error.h"
#include "ops/signature.h"

namespace weft::webnn {

std::string spellable(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return name.empty() || is_digit(name[0]) || begins_as_keyword(name) ? '_' + name : name;
}

Dimension dynamic_size(std::string name, int64_t maximum) {
  return Dimension::free(std::move(name), maximum == max_size ? std::nullopt : std::optional(maximum));
}

Json to_json(const Dimension& size) {
  if (size.size) return {Number(*size.size)};
  const int64_t maximum = std::min(size.maximum.value_or(max_size), max_size);
  return {Json::Object{{"maxSize", {Number(maximum)}}, {"name", {size.name}}}};
}

Dimension to_size(const Json& json) {
  if (json.as<Json::Object>() == nullptr) return json.size("a size", max_size);
  return dynamic_size(json["name"].string("a dynamic dimension's \"name\""),
                      json["maxSize"].size("\"maxSize\"", max_size));
}

std::string byte_list(const Constant& data) {
  std::string text = "[";
  for (const std::byte byte : data.bytes()) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(static_cast<int>(byte));
  }
  return text + "]";
}

DataType data_type_of(const Json& tensor) {
  const std::string& name = tensor["dataType"].string("\"dataType\"");
  const std::optional<DataType> type = parse_data_type(name);
  if (!type || !ops::stored_types.webnn.contains(*type)) {
    fail(ErrorKind::invalid_file, "\"dataType\" is {}, but must be {}", quote(name), ops::stored_types.webnn);
  }
  return *type;
}

OperandDescriptor descriptor_of(const Json& tensor) {
  OperandDescriptor descriptor{data_type_of(tensor)};
  for (const Json& size : tensor["shape"].list("\"shape\"")) {
    descriptor.shape.push_back(size.size("a constant's size", max_size));
  }
  return descriptor;
}

}  // namespace weft::webnn
