#include "harness/trial.h"

#include <cstring>

namespace weft::harness {

std::string_view to_string(Feed feed) {
  constexpr std::string_view names[]{"inputs", "constants", "mixed", "free"};
  return names[static_cast<int>(feed)];
}

Operand Trial::add(const std::string& name, const Array& data, bool is_weight) {
  if (feed_ == Feed::constants || (feed_ != Feed::inputs && is_weight)) {
    return builder.constant(data.descriptor, data.bytes);
  }
  inputs_.push_back({name, context.create_tensor(data.descriptor, {.writable = true})});
  context.write_tensor(inputs_.back().tensor, data.bytes);
  if (feed_ != Feed::free || !is_float(data.type())) return builder.input(name, data.descriptor);
  return builder.input(name, {data.type(), std::vector<Dimension>(data.descriptor.shape.size())});
}

std::vector<Array> Trial::run(const std::vector<NamedOperand>& outputs) {
  const Graph graph = builder.build(outputs);
  std::vector<NamedTensor> inputs;
  for (const Port& port : graph.inputs()) {
    for (const Input& input : inputs_) {
      if (input.name == port.name) inputs.push_back({input.name, input.tensor});
    }
  }

  // The outputs start as a pattern, so that an element that is never written does not pass for a zero.
  std::vector<Array> results;
  std::vector<NamedTensor> tensors;
  for (const OperandDescriptor& descriptor : graph.output_descriptors(inputs)) {
    std::vector<std::byte>& bytes = results.emplace_back(descriptor).bytes;
    std::memset(bytes.data(), 0xa5, bytes.size());
    tensors.push_back({outputs[tensors.size()].name, context.wrap_tensor(descriptor, bytes)});
  }
  context.dispatch(graph, inputs, tensors);
  return results;
}

}  // namespace weft::harness
