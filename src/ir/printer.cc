#include "ir/printer.h"

#include <unordered_map>

#include "base/format.h"

namespace weft::ir {

std::string print(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Dim size : shape) sizes.push_back(symbol(size));
  return format("{}", sizes);
}

std::string print(const TensorType& type) { return format("{}{}", type.element, print(type.shape)); }

std::string print(const Graph& graph) {
  std::unordered_map<Value, std::string> names;
  const auto list = [&](Operands values) {
    std::vector<std::string> texts;
    for (const Value value : values) texts.push_back(value ? names.at(value) : "_");
    return join(texts, ", ");
  };
  std::string text;
  for (const Node* node : graph.schedule()) {
    const std::vector<Value> results = node->values();
    std::vector<std::string> types;
    for (const Value result : results) {
      names.emplace(result, format("%{}", names.size()));
      types.push_back(print(result.tensor_type()));
    }
    text += format("{} = {}", list(results), node->name());
    if (!node->operands.empty()) text += format("({})", list(node->operands));
    const std::string options = node->operation.definition().print(node->operation.options());
    if (!options.empty()) text += format(" {{{}}}", options);
    text += " : " + join(types, ", ");
    if (!node->label.empty()) text += "  # " + quote(node->label);
    text += '\n';
  }
  return text + format("return {}\n", list(graph.outputs()));
}

}  // namespace weft::ir
