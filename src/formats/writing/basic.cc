#include "formats/writing/basic.h"

namespace weft::writing {

constinit const ir::Definition Basic::definition{
    "basic", [](const void* basic, ir::Operands) { return std::vector{static_cast<const Basic*>(basic)->result}; },
    nullptr, [](const void* basic) { return std::to_string(static_cast<const Basic*>(basic)->kind.index()); }};

ir::Value add_basic(ir::Graph& graph, Basic::Kind kind, ir::TensorType result, std::vector<ir::Value> operands) {
  return ir::Value(graph.add(Basic{std::move(kind), std::move(result)}, std::move(operands)));
}

ir::Value add_basic(Basic::Kind kind, ir::Shape shape, std::vector<ir::Value> operands) {
  const ir::Value first = operands[0];
  return add_basic(first.graph(), std::move(kind), {first.type(), std::move(shape)}, std::move(operands));
}

}  // namespace weft::writing
