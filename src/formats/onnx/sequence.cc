#include "formats/onnx/sequence.h"

#include "base/error.h"

namespace weft::onnx {
namespace {

struct Sequence {
  static const ir::Definition definition;
  DataType type;
};

std::vector<ir::TensorType> infer(const void* options, ir::Operands tensors) {
  const DataType type = static_cast<const Sequence*>(options)->type;
  checked_length(std::ssize(tensors));
  for (const ir::Value tensor : tensors) {
    if (tensor.type() == type && !is_sequence(tensor)) continue;
    fail(ErrorKind::invalid_argument, "a sequence of {} cannot hold {}", type, tensor.tensor_type());
  }
  return {{type}};
}

constinit const ir::Definition Sequence::definition{"sequence", infer, nullptr,
                                                    [](const void*) { return std::string(); }};

}  // namespace

int64_t checked_length(ir::Dim length) {
  if (length.force() <= max_sequence_length) return length.force();
  fail(kind_of_excess(length), "a sequence may have {} tensors at most, and a loop over sequences as many steps",
       max_sequence_length);
}

ir::Value make_sequence(ir::Graph& graph, DataType type, std::vector<ir::Value> tensors) {
  return ir::Value(graph.add(Sequence{type}, std::move(tensors)));
}

bool is_sequence(ir::Value value) { return value && value.as<Sequence>() != nullptr; }

}  // namespace weft::onnx
