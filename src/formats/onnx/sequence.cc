#include "formats/onnx/sequence.h"

#include "base/error.h"
#include "base/vectors.h"
#include "formats/symbolic_contents.h"
#include "ir/build.h"

namespace weft::onnx {
namespace {

// Its operands are the list's two, and then the tensors.
struct SequenceNode {
  static const ir::Definition definition;
  DataType type;
};

std::vector<ir::TensorType> infer(const void* options, ir::Operands operands) {
  const DataType type = static_cast<const SequenceNode*>(options)->type;
  checked_length(std::ssize(operands) - 2);
  for (const ir::Value tensor : operands.subspan(2)) {
    if (tensor.type() == type && !is_sequence(tensor)) continue;
    fail(ErrorKind::invalid_argument, "a sequence of {} cannot hold {}", type, tensor.tensor_type());
  }
  return {{type}};
}

constinit const ir::Definition SequenceNode::definition{"sequence", infer, nullptr,
                                                        [](const void*) { return std::string(); }};

}  // namespace

int64_t checked_length(ir::Dim length) {
  if (length.force() <= max_sequence_length) return length.force();
  fail(symbolic::kind_of_excess(length),
       "a sequence may have {} tensors at most, and a loop over sequences as many steps", max_sequence_length);
}

Sequence Sequence::of(ir::Value sequence) {
  const std::vector<ir::Value>& operands = sequence.node().operands;
  return {sequence.type(), {operands.begin() + 2, operands.end()}, {operands[0], operands[1]}};
}

ir::Value Sequence::add_to(ir::Graph& graph) const {
  return ir::Value(graph.add(SequenceNode{type}, joined({start.bytes, start.entries}, tensors)));
}

Sequence Sequence::taken_apart() const {
  std::vector<ir::Value> all;
  for (int64_t position = 0; start.bytes && position < checked_length(start.length()); ++position)
    all.push_back(list_item(start, size_value(start.bytes.graph(), position)));
  return {all.empty() ? type : all[0].type(), joined(all, tensors)};
}

bool is_sequence(ir::Value value) { return value && value.as<SequenceNode>() != nullptr; }

}  // namespace weft::onnx
