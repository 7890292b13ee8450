// The JSON form.
#include "base/error.h"
#include "formats/webnn/file.h"

namespace weft::webnn {
namespace {

constexpr std::string_view format_name = "webnn-graph-json";

void check_header(const Json& root) {
  const auto* found = root["format"].as<std::string>();
  if (found == nullptr || *found != format_name) {
    fail(ErrorKind::invalid_file, "expected a WebNN graph, whose \"format\" is {}, but found JSON with {}",
         quote(format_name), found == nullptr ? "no format" : "the format " + quote(*found));
  }
  const int64_t version = root["version"].size("\"version\"");
  if (version != 1 && version != 2) fail(ErrorKind::unsupported, "the version is {}, but must be 1 or 2", version);
}

std::vector<std::string> names_in(const Json& json, std::string_view key) {
  std::vector<std::string> names;
  for (const Json& name : json[key].list(quote(key))) names.push_back(name.string("each of " + quote(key)));
  return names;
}

Input read_input(const std::string& name, const Json& json) {
  Input input{name, data_type_of(json)};
  for (const Json& size : json["shape"].list("\"shape\"")) input.shape.push_back(to_size(size));
  return input;
}

ConstantEntry read_constant(const std::string& name, const Json& json) {
  const OperandDescriptor descriptor = descriptor_of(json);
  const Json& init = json["init"];
  const std::string& kind = init["kind"].string(R"(the "kind" of "init")");
  if (kind == "weights") return {name, descriptor, WeightsKey{init["ref"].string("\"ref\"")}};
  if (kind == "scalar") {
    const auto* number = init["value"].as<Number>();
    if (number == nullptr) fail(ErrorKind::invalid_file, "\"value\" must be a number");
    return {name, descriptor, *number};
  }
  if (kind != "inlineBytes") {
    fail(ErrorKind::invalid_file, "\"kind\" is {}, but must be weights, scalar or inlineBytes", quote(kind));
  }
  std::vector<std::byte> bytes;
  for (const Json& byte : init["bytes"].list("\"bytes\"")) {
    bytes.push_back(static_cast<std::byte>(byte.size("a byte", UINT8_MAX)));
  }
  return {name, descriptor, Constant::copy_of(descriptor, bytes)};
}

Node read_node(const Json& json) {
  Node node{{}, json["op"].string("\"op\""), names_in(json, "inputs")};
  node.results = json["outputs"].is_null() ? std::vector{json["id"].string("\"id\"")} : names_in(json, "outputs");
  if (!json["options"].is_null()) node.options = json["options"].object("\"options\"");
  return node;
}

template <class Entry>
std::vector<Entry> read_members(const Json& json, std::string_view key, std::string_view origin,
                                Entry (*read)(const std::string&, const Json&)) {
  std::vector<Entry> entries;
  for (const Json::Member& member : json[key].object(quote(key))) {
    entries.push_back(with_context([&] { return format("{}[{}]", key, quote(member.key)); },
                                   [&] { return read(member.key, member.value); }));
    entries.back().place = origin;
  }
  return entries;
}

Output read_output(const std::string& name, const Json& json) { return {name, json.string("its operand")}; }

Document read_document(const Json& root, std::string_view origin) {
  check_header(root);
  Document document{.inputs = read_members(root, "inputs", origin, read_input),
                    .outputs = read_members(root, "outputs", origin, read_output)};
  if (!root["consts"].is_null()) document.constants = read_members(root, "consts", origin, read_constant);
  for (const Json& json : root["nodes"].list("\"nodes\"")) {
    const std::string place = format("nodes[{}]", document.nodes.size());
    document.nodes.push_back(with_context([&] { return std::string(place); }, [&] { return read_node(json); }));
    document.nodes.back().place = format("{}: {}", origin, place);
  }
  return document;
}

Json name_list(const std::vector<std::string>& names) {
  Json::List list;
  for (const std::string& name : names) list.push_back({name});
  return {std::move(list)};
}

std::string tensor(const std::string& name, DataType type, const std::vector<Dimension>& shape,
                   std::string_view more = {}) {
  Json::List sizes;
  for (const Dimension& size : shape) sizes.push_back(to_json(size));
  return format(R"({}: {{"dataType": "{}", "shape": {}{}}})", json_string(name), type, Json{std::move(sizes)}, more);
}

std::string json_line(const Input& input) { return tensor(input.name, input.data_type, input.shape); }
std::string json_line(const Output& output) { return json_string(output.name) + ": " + json_string(output.operand); }

std::string json_line(const ConstantEntry& entry) {
  const auto& [type, shape] = entry.descriptor;
  const auto* stored = std::get_if<WeightsKey>(&entry.contents);
  const std::string init = stored != nullptr
                               ? R"("weights", "ref": )" + json_string(stored->key)
                               : R"("inlineBytes", "bytes": )" + byte_list(std::get<Constant>(entry.contents));
  return tensor(entry.name, type, {shape.begin(), shape.end()}, format(R"(, "init": {{"kind": {}}})", init));
}

std::string json_line(const Node& node) {
  return format(R"({{"id": {}, "op": "{}", "inputs": {}, "options": {}, "outputs": {}}})", json_string(node.results[0]),
                node.op, name_list(node.operands), Json{node.options}, name_list(node.results));
}

template <class Entry>
std::string lines(const std::vector<Entry>& entries) {
  std::string text;
  for (const Entry& entry : entries) text += (text.empty() ? "\n    " : ",\n    ") + json_line(entry);
  return text.empty() ? text : text + "\n  ";
}

}  // namespace

Document read_json(std::string_view text, std::string_view origin) {
  const Json root = parse_json(text, origin);
  return with_context([&] { return origin; }, [&] { return read_document(root, origin); });
}

std::string write_json(const Document& document) {
  return format(R"({{
  "format": "{}",
  "version": 2,
  "inputs": {{{}}},
  "consts": {{{}}},
  "nodes": [{}],
  "outputs": {{{}}}
}}
)",
                format_name, lines(document.inputs), lines(document.constants), lines(document.nodes),
                lines(document.outputs));
}

}  // namespace weft::webnn
