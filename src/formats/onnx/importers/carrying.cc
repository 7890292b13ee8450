#include "formats/onnx/importers/carrying.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace weft::onnx {
namespace {

constexpr size_t max_appends = 64;  // That are followed in one body, which keeps the search linear.

bool is_identity(const Node& node) {
  return node.type == "Identity" && !node.function && node.inputs.size() == 1 && node.outputs.size() == 1;
}

const Network* graph_of(const Node& node, std::string_view attribute) {
  const auto found = std::ranges::find(node.attributes, attribute, &Attribute::name);
  const auto* graph = found != node.attributes.end() ? std::get_if<Subnetwork>(&found->value) : nullptr;
  return graph != nullptr ? graph->get() : nullptr;
}

// Which of the node's outputs is the sequence `name` with tensors added, if that is all it does with it.
std::optional<size_t> appending_output(const Node& node, std::string_view name) {
  if (node.function ||
      std::ranges::count(node.inputs, name) + std::min<int64_t>(std::ranges::count(node.captures, name), 1) != 1)
    return {};
  const size_t input = std::ranges::find(node.inputs, name) - node.inputs.begin();
  const bool has_position = node.inputs.size() > 2 && !node.inputs[2].empty();
  if (is_identity(node) || (node.type == "SequenceInsert" && input == 0 && !has_position)) return 0;

  const Network* body = node.type == "Loop" ? graph_of(node, "body") : nullptr;
  if (body != nullptr && input >= 2 && input < std::min(node.inputs.size(), body->inputs.size()) &&
      appended_output(*body, body->inputs[input].name) == input - 1) {
    return input - 2;
  }

  const Network* if_true = graph_of(node, "then_branch");
  const Network* if_false = graph_of(node, "else_branch");
  if (node.type != "If" || if_true == nullptr || if_false == nullptr) return {};
  const std::optional<size_t> output = appended_output(*if_true, name);
  return output == appended_output(*if_false, name) ? output : std::nullopt;
}

}  // namespace

Strings origins_of_outputs(const Network& body) {
  std::unordered_map<std::string_view, std::string_view> origins;
  const auto origin_of = [&](std::string_view name) { return origins.contains(name) ? origins.at(name) : name; };
  for (const Node& node : body.nodes) {
    if (is_identity(node)) origins.emplace(node.outputs[0], origin_of(node.inputs[0]));
  }
  Strings names;
  for (const Port& output : body.outputs) names.push_back(origin_of(output.name));
  return names;
}

bool is_update(const Network& body, std::string_view name) {
  return std::ranges::any_of(body.nodes, [&](const Node& node) {
    return (node.type == "Concat" || node.type.starts_with("Scatter")) && std::ranges::count(node.outputs, name) > 0;
  });
}

std::optional<size_t> appended_output(const Network& body, std::string_view name) {
  Strings earlier;  // Names of the sequence before its last change.
  for (const Node& node : body.nodes) {
    const auto is_read = [&](std::string_view read) {
      return std::ranges::count(node.inputs, read) + std::ranges::count(node.captures, read) > 0;
    };
    if (std::ranges::any_of(earlier, is_read)) return {};
    if (!is_read(name)) continue;
    const std::optional<size_t> output = appending_output(node, name);
    if (!output || *output >= node.outputs.size() || earlier.size() == max_appends) return {};
    earlier.push_back(std::exchange(name, node.outputs[*output]));
  }
  const auto is_given = [&](std::string_view given) { return std::ranges::count(body.outputs, given, &Port::name); };
  if (std::ranges::any_of(earlier, is_given) || is_given(name) != 1) return {};
  return std::ranges::find(body.outputs, name, &Port::name) - body.outputs.begin();
}

}  // namespace weft::onnx
