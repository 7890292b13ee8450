// One node of a trace, as calls on a builder.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/primitives.h"
#include "weft/graph_builder.h"

namespace weft {

// WebNN's truth values are uint8.
constexpr DataType stored_as(DataType type) { return type == boolean ? uint8 : type; }

class NodeCalls {
 public:
  // The tape's first slots hold `input_sizes`. Every call gets the label.
  NodeCalls(GraphBuilder builder, std::span<const Dimension> input_sizes, std::string label)
      : builder_(std::move(builder)), input_sizes_(input_sizes), label_(std::move(label)) {}

  // Throws, naming the node, if WebNN has nothing like it.
  std::vector<Operand> restate(const ir::Node& node, const std::vector<Operand>& operands);

  // Free and without a name if the size is computed from free ones.
  Dimension dimension(ir::Dim size) const;

 private:
  std::vector<Operand> apply(const ir::Operation& operation, const std::vector<Operand>& operands);
  Operand apply(std::string_view name, const std::vector<Operand>& operands);
  Operand reshape(const Operand& source, const ir::Shape& shape);
  Operand scalar(Scalar value);

  Operand primitive(const ir::Node& node, const std::vector<Operand>& operands);
  Operand map(const ir::Map& map, const std::vector<Operand>& operands);
  Operand instruction(const ir::Expression& expression, int number, const std::vector<Operand>& arguments);
  Operand view(const ir::View& view, ir::Shape from, Operand source);
  Operand window(const ir::View& view, ir::Shape from, Operand source);
  Operand reduce(const ir::Reduce& reduce, const ir::Shape& from, const Operand& source);
  Operand gather(const ir::Gather& gather, const std::vector<Operand>& operands);

  GraphBuilder builder_;
  std::span<const Dimension> input_sizes_;
  std::string label_;
};

}  // namespace weft
