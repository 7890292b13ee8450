#include "formats/webnn/text_writer.h"

#include <algorithm>

#include "base/error.h"

namespace weft::webnn {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() && begins_name(text[0]) && std::ranges::all_of(text.substr(1), continues_name);
}

void check_bindings(const Document& document) {
  std::vector<std::string> faults;
  for (const Input& input : document.inputs) {
    if (!is_name(input.name)) faults.push_back("input " + quote(input.name));
  }
  for (const Output& output : document.outputs) {
    if (!is_name(output.name) || output.name != output.operand) faults.push_back("output " + quote(output.name));
  }
  if (faults.empty()) return;
  fail(ErrorKind::unsupported,
       "the text form cannot keep the name of {}; its names are distinct, begin with a letter, _, / or $, and go on "
       "with "
       "letters, digits, _, . or /. The JSON form (.json) keeps any name",
       join(faults, ", "));
}

std::string text_string(std::string_view contents) {
  std::string text = "\"";
  for (const char c : contents) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string tensor(DataType type, const std::vector<Dimension>& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Dimension& size : shape) {
    sizes.push_back(size.size ? std::to_string(*size.size)
                              : format("dyn({}, {})", text_string(size.name), to_json(size)["maxSize"]));
  }
  return format("{}[{}]", std::ranges::find(short_types, type, &ShortType::type)->name, join(sizes, ", "));
}

std::string line(const Input& input) { return format("{}: {}", input.name, tensor(input.data_type, input.shape)); }

std::string line(const ConstantEntry& entry) {
  const auto& [type, shape] = entry.descriptor;
  const std::string head = format("{}: {}", entry.name, tensor(type, {shape.begin(), shape.end()}));
  if (const auto* stored = std::get_if<WeightsKey>(&entry.contents)) {
    return format("{} @weights({})", head, text_string(stored->key));
  }
  return format("{} @bytes({})", head, byte_list(std::get<Constant>(entry.contents)));
}

std::string line(const Node& node) {
  std::vector<std::string> arguments;
  for (const std::string& operand : node.operands) {
    const bool is_keyword = operand == "true" || operand == "false" || operand == "null";
    arguments.push_back(is_keyword ? text_string(operand) : operand);
  }
  for (const auto& [key, value] : node.options) arguments.push_back(key + "=" + to_string(value, text_string));
  return format("[{}] = {}({})", join(node.results, ", "), node.op, join(arguments, ", "));
}

template <class Entry>
std::string section(std::string_view title, const std::vector<Entry>& entries) {
  std::string lines;
  for (const Entry& entry : entries) lines += "    " + line(entry) + ";\n";
  return entries.empty() ? "" : format("  {} {{\n{}  }}\n\n", title, lines);
}

}  // namespace

std::string write_text(const Document& document) {
  check_bindings(document);
  std::string outputs;
  for (const Output& output : document.outputs) outputs += output.name + "; ";
  return format("webnn_graph \"graph\" v2 {{\n{}{}{}  outputs {{ {}}}\n}}\n", section("inputs", document.inputs),
                section("consts", document.constants), section("nodes", document.nodes), outputs);
}

}  // namespace weft::webnn
