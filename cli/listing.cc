#include "listing.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "formats/onnx/sequence.h"
#include "ir/primitives.h"

namespace weft::cli {
namespace {

std::vector<bool> find_varying(const ir::Graph& graph) {
  std::vector<bool> varies;
  const auto is_varying = [&](ir::Value operand) { return operand && varies[operand.node().id]; };
  for (int id = 0; id < graph.node_count(); ++id) {
    const ir::Node& node = graph.node(id);
    varies.push_back(node.as<ir::Input>() != nullptr || std::ranges::any_of(node.operands, is_varying));
  }
  return varies;
}

class Lister {
 public:
  explicit Lister(const ir::Graph& graph) : varies_(find_varying(graph)), claimed_(graph.node_count()) {}

  // A tensor that no node has made is an input or a constant.
  int tensor_for(ir::NamedValue named) {
    const auto found = tensors_.find(named.value);
    if (found == tensors_.end()) return add_tensor(named, Outline::no_node);
    // A node that changes nothing gives its input's value a second name.
    for (const int tensor : found->second | std::views::reverse) {
      if (listing_.outline.tensors[tensor].name == named.name) return tensor;
    }
    return found->second.front();
  }

  void add_node(const ir::FileNode& listed) {
    Outline::Node node{std::string(listed.type), std::string(listed.label)};
    for (const ir::NamedValue input : listed.inputs) {
      if (!onnx::is_sequence(input.value)) node.inputs.push_back(tensor_for(input));
    }
    std::vector<ir::Value> results;
    for (const ir::NamedValue result : listed.results) results.push_back(result.value);
    add_unnamed_inputs(results, node);
    for (const ir::Node* part : listing_.parts.emplace_back(claim(results))) add_unnamed_inputs(part->operands, node);
    for (const ir::NamedValue result : listed.results) {
      if (onnx::is_sequence(result.value)) continue;
      node.results.push_back(add_tensor(result, static_cast<int>(listing_.outline.nodes.size())));
      node.varies = node.varies || listing_.outline.tensors.back().varies;
    }
    listing_.outline.nodes.push_back(std::move(node));
  }

  Listing finish(std::vector<int> outputs) && {
    listing_.outline.outputs = std::move(outputs);
    return std::move(listing_);
  }

 private:
  int add_tensor(ir::NamedValue named, int maker) {
    const auto [name, value] = named;
    OperandDescriptor descriptor{value.type()};
    for (const ir::Dim size : value.shape()) descriptor.shape.push_back(size.example());
    listing_.outline.tensors.push_back({std::string(name), std::move(descriptor), maker, varies_[value.node().id]});
    listing_.values.push_back(value);
    return tensors_[value].emplace_back(static_cast<int>(listing_.values.size()) - 1);
  }

  // The nodes of the graph behind `results` that no earlier node of the file has.
  std::vector<const ir::Node*> claim(ir::Operands results) {
    const auto is_claimed = [&](const ir::Node& part) -> bool { return claimed_[part.id]; };
    std::vector<const ir::Node*> parts = ir::schedule(results, is_claimed);
    std::erase_if(parts, [&](const ir::Node* part) { return is_claimed(*part); });
    for (const ir::Node* part : parts) claimed_[part->id] = true;
    return parts;
  }

  // What a node reads through a branch, a body or a sequence.
  void add_unnamed_inputs(ir::Operands read, Outline::Node& node) const {
    for (const ir::Value value : read) {
      const auto found = tensors_.find(value);
      if (found == tensors_.end() || !varies_[value.node().id]) continue;
      const auto has_value = [&](int input) { return listing_.values[input] == value; };
      if (std::ranges::none_of(node.inputs, has_value)) node.inputs.push_back(found->second.back());
    }
  }

  std::vector<bool> varies_;  // These two by the ids of the graph's nodes.
  std::vector<bool> claimed_;
  std::unordered_map<ir::Value, std::vector<int>> tensors_;
  Listing listing_;
};

}  // namespace

Listing list(const ir::FileSource& source, ir::Graph& graph) {
  std::vector<ir::FileNode> nodes;
  const std::vector<ir::Value> results = source.trace(graph, &nodes);
  Lister lister(graph);
  auto input = graph.inputs().begin();
  for (const Port& port : source.inputs()) lister.tensor_for({port.name, *input++});
  for (const ir::FileNode& node : nodes) lister.add_node(node);
  std::vector<int> outputs;
  for (const Port& port : source.outputs()) outputs.push_back(lister.tensor_for({port.name, results[outputs.size()]}));
  return std::move(lister).finish(std::move(outputs));
}

}  // namespace weft::cli
