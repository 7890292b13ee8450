// What a .webnn file holds, whether as text or as JSON. docs/formats.md describes both.
//
//   file.h      a Document from and to each form
//   weights.h   the files beside a graph
//   options.h   a node's options, from and to an operator's fields
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/constant.h"
#include "formats/json.h"
#include "weft/descriptor.h"

namespace weft::webnn {

// The largest size that a file can state. As the maximum of a dynamic size it stands for none.
inline constexpr int64_t max_size = UINT32_MAX;

struct Input {
  std::string name{};
  DataType data_type = float32;
  std::vector<Dimension> shape{};  // Each dynamic size has a name.
  std::string place{};             // Where the entry stands, for messages: "net.webnn:12".
  std::string port{};              // What the model calls it, if the text form cannot spell that.
};

struct WeightsKey {
  std::string key{};
};

struct ConstantEntry {
  std::string name{};
  OperandDescriptor descriptor{};
  std::variant<WeightsKey, Number, Constant> contents{};  // A Number is every element.
  std::string place{};
};

struct Node {
  std::vector<std::string> results{};
  std::string op{};
  std::vector<std::string> operands{};
  Json::Object options{};  // With the label and the optional operands.
  std::string place{};
  std::vector<std::string> operand_options{};  // For the writer, the keys of those operands.
};

struct Output {
  std::string name{};
  std::string operand{};
  std::string place{};
};

struct Document {
  std::vector<Input> inputs{};
  std::vector<ConstantEntry> constants{};
  std::vector<Node> nodes{};
  std::vector<Output> outputs{};
  std::vector<std::filesystem::path> side_files{};  // Those that its weights were read from.
};

struct ShortType {
  std::string_view name;
  DataType type;
};

// The format's types, as the text form spells them.
inline constexpr auto short_types = std::to_array<ShortType>({{"f32", float32},
                                                              {"f16", float16},
                                                              {"i32", int32},
                                                              {"u32", uint32},
                                                              {"i64", int64},
                                                              {"u64", uint64},
                                                              {"i8", int8},
                                                              {"u8", uint8},
                                                              {"i4", int4},
                                                              {"u4", uint4}});

// The characters of a name in the text form.
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
constexpr bool begins_name(char c) { return is_letter(c) || c == '/' || c == '$'; }
constexpr bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '/' || c == '.'; }

// rustnn's grammar takes the start of such an operand for a value.
constexpr bool begins_as_keyword(std::string_view name) {
  return name.starts_with("true") || name.starts_with("false") || name.starts_with("null");
}

// A name that the text form can spell, and that rustnn leaves as it is: "3d/conv" -> "_3d_conv".
std::string spellable(std::string name);

Dimension dynamic_size(std::string name, int64_t maximum);

// A size is a number, or {"maxSize": 4, "name": "batch"}.
Json to_json(const Dimension& size);
Dimension to_size(const Json& json);

// "[0, 0, 128, 63]"
std::string byte_list(const Constant& data);

// From the members "dataType" and "shape".
DataType data_type_of(const Json& tensor);
OperandDescriptor descriptor_of(const Json& tensor);

}  // namespace weft::webnn
