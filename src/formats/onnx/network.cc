#include "formats/onnx/network.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/vectors.h"

namespace weft::onnx {
namespace {

template <class T>
Constant constant_of(DataType type, std::vector<int64_t> shape, std::span<const T> elements) {
  return Constant::copy_of({type, std::move(shape)}, std::as_bytes(elements));
}

// The node that gives each name; null for an input or a constant.
using Producers = std::unordered_map<std::string_view, Node*>;

Producers find_producers(Network& network) {
  Producers producers;
  const auto define = [&](std::string_view name, Node* node) {
    if (!producers.emplace(name, node).second) fail(ErrorKind::invalid_file, "{} is defined twice", quote(name));
  };
  for (const Port& input : network.inputs) define(input.name, nullptr);
  for (const auto& [name, constant] : network.constants) define(name, nullptr);
  for (Node& node : network.nodes) {
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) define(name, &node);
    }
  }
  return producers;
}

// The format asks for sorted nodes, but tools that edit models do not all keep them so.
std::vector<Node> needed_in_order(Network& network, Scoping scoping) {
  Producers producers = find_producers(network);
  std::vector<Node> order;
  std::unordered_map<const Node*, bool> is_placed;
  std::vector<std::pair<Node*, size_t>> path;  // With the next name that each reads. Graphs are too deep to recurse.
  const auto enter = [&](std::string_view name) {
    const auto reader = [&] { return path.empty() ? "the list of outputs" : to_string(*path.back().first); };
    const auto [found, is_outer] = producers.emplace(name, nullptr);
    if (is_outer && scoping == Scoping::closed) {
      fail(ErrorKind::invalid_file, "{}: nothing defines {}", reader(), quote(name));
    }
    if (is_outer) network.captures.push_back(name);
    if (found->second == nullptr) return;
    const auto [state, is_new] = is_placed.emplace(found->second, false);
    if (is_new) return void(path.emplace_back(found->second, 0));
    if (!state->second) fail(ErrorKind::invalid_file, "{}: {} depends on itself", reader(), quote(name));
  };
  for (const Port& output : network.outputs) {
    enter(output.name);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      const size_t inputs = node->inputs.size();
      if (next == inputs + node->captures.size()) {
        is_placed[node] = true;
        order.push_back(std::move(*node));
        path.pop_back();
        continue;
      }
      const std::string_view name = next < inputs ? node->inputs[next] : node->captures[next - inputs];
      ++next;
      if (!name.empty()) enter(name);
    }
  }
  return order;
}

void find_last_reads(Network& network) {
  std::unordered_map<std::string_view, Node*> readers;
  for (Node& node : network.nodes) {
    const bool reads_only_sizes = !node.function && (node.type == "Shape" || node.type == "Size");
    for (const std::string_view name : joined(reads_only_sizes ? Strings() : node.inputs, node.captures)) {
      if (const auto found = readers.find(name); found != readers.end()) found->second = &node;
    }
    for (const std::string_view name : node.outputs) readers[name] = &node;
  }
  readers.erase("");
  for (const Port& output : network.outputs) {
    if (auto entry = readers.extract(output.name)) network.computed_outputs.push_back(entry.key());
  }
  for (const auto& [name, reader] : readers) reader->last_reads.push_back(name);
}

void sum_up_nodes(Network& network) {
  network.node_count = network.inlined_count = 0;
  const auto take_in = [&](const Network& inner) {
    network.node_count += inner.node_count;
    network.makes_sequences = network.makes_sequences || inner.makes_sequences;
  };
  for (const Node& node : network.nodes) {
    ++network.node_count;
    network.inlined_count += 1 + (node.function ? node.function->inlined_count : 0);
    if (node.type.starts_with("Sequence") || node.type == "SplitToSequence") network.makes_sequences = true;
    if (node.function) take_in(*node.function);
    for (const Attribute& attribute : node.attributes) {
      if (const auto* graph = std::get_if<Subnetwork>(&attribute.value)) take_in(**graph);
    }
  }
}

}  // namespace

std::string_view Node::label() const {
  const auto first_result = std::ranges::find_if_not(outputs, &std::string_view::empty);
  return name.empty() && first_result != outputs.end() ? *first_result : name;
}

std::string to_string(const Node& node) { return format("{} {}", node.type, quote(node.label())); }

Constant value_of(const Node& constant) {
  if (constant.attributes.size() != 1 || constant.outputs.size() != 1 || !constant.inputs.empty()) {
    fail(ErrorKind::invalid_file, "{}: expected one attribute, one output and no input", constant);
  }
  const auto& [name, value] = constant.attributes[0];
  if (const auto* tensor = std::get_if<Constant>(&value); tensor && name == "value") return *tensor;
  if (const auto* one = std::get_if<int64_t>(&value); one && name == "value_int") {
    return constant_of<int64_t>(int64, {}, {one, 1});
  }
  if (const auto* one = std::get_if<float>(&value); one && name == "value_float") {
    return constant_of<float>(float32, {}, {one, 1});
  }
  if (const auto* list = std::get_if<Integers>(&value); list && name == "value_ints") {
    return constant_of<int64_t>(int64, {std::ssize(*list)}, *list);
  }
  if (const auto* list = std::get_if<Floats>(&value); list && name == "value_floats") {
    return constant_of<float>(float32, {std::ssize(*list)}, *list);
  }
  fail(ErrorKind::unsupported, "{}: the attribute {} is not supported", constant, quote(name));
}

void normalize(Network& network, Scoping scoping) {
  std::unordered_set<std::string_view> initializers;
  for (const auto& [name, constant] : network.constants) initializers.insert(name);
  std::erase_if(network.inputs, [&](const Port& input) { return initializers.contains(input.name); });
  if (network.outputs.empty()) fail(ErrorKind::invalid_file, "the graph has no outputs");
  network.computed_outputs.clear();
  for (Node& node : network.nodes) {
    node.captures.clear();
    node.last_reads.clear();
    for (const Attribute& attribute : node.attributes) {
      const auto* graph = std::get_if<Subnetwork>(&attribute.value);
      if (graph != nullptr) std::ranges::copy((*graph)->captures, std::back_inserter(node.captures));
    }
  }
  network.nodes = needed_in_order(network, scoping);
  find_last_reads(network);
  sum_up_nodes(network);
}

}  // namespace weft::onnx
