// Graph::prepare.
#include <algorithm>

#include "api/dispatch.h"
#include "base/error.h"
#include "export/trace.h"

namespace weft {
namespace {

OperandDescriptor descriptor_for(const Port& port, const Graph::Shapes& shapes) {
  if (const auto given = shapes.find(port.name); given != shapes.end()) return {port.data_type, given->second};
  if (!port.shape || exporter::has_dynamic_size(*port.shape))
    fail(ErrorKind::invalid_argument, "input {} ({}) needs a shape or an example", quote(port.name), port);
  OperandDescriptor descriptor{port.data_type};
  for (const Dimension& dimension : *port.shape) descriptor.shape.push_back(dimension.size.value_or(0));
  return descriptor;
}

// Ones are valid as masks, lengths, scales and most indices, where zeros would leave nothing to do, or divide by zero.
Memory ones(const OperandDescriptor& descriptor) {
  Memory memory(descriptor.byte_length());
  if (bit_width(descriptor.data_type) < 8) {
    std::ranges::fill(memory.bytes(), std::byte{0x11});
    return memory;
  }
  const Scalar one = Scalar::from_integer(descriptor.data_type, 1);
  for (int64_t index = 0, count = descriptor.element_count(); index < count; ++index) one.store(memory.data(), index);
  return memory;
}

}  // namespace

void Graph::prepare(const Shapes& shapes, std::span<const NamedTensor> examples) const {
  prepare_within(*this, shapes, examples, UINT64_MAX);
}

void prepare_within(const Graph& graph, const Graph::Shapes& shapes, std::span<const NamedTensor> examples,
                    uint64_t max_steps) {
  Dispatch dispatch(*Access::state(graph)->context, graph);
  for (const auto& [name, tensor] : examples) dispatch.add_input(name, tensor);
  const WithinBudget scope(executable_of(graph).traces().budget());
  for (const auto& [name, shape] : shapes) {
    // The session refuses a name that is unknown or given twice, in the same words as for a run.
    if (std::ranges::count(graph.inputs(), name, &Port::name) == 0 ||
        std::ranges::count(examples, name, &NamedTensor::name) > 0)
      dispatch.add_input(name, {}, {});
  }
  std::vector<Memory> stand_ins;
  for (const Port& port : graph.inputs()) {
    if (std::ranges::count(examples, port.name, &NamedTensor::name) > 0) continue;
    const OperandDescriptor descriptor = descriptor_for(port, shapes);
    runtime::check_fits(port, descriptor);
    dispatch.add_input(port.name, descriptor, stand_ins.emplace_back(ones(descriptor)).bytes());
  }
  if (stand_ins.empty()) return dispatch.unchecked()->warm_up(max_steps);
  with_context([] { return "with ones for the inputs that have no example"; },
               [&] { dispatch.unchecked()->warm_up(max_steps); });
}

}  // namespace weft
