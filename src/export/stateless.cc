#include "export/stateless.h"

#include <algorithm>

#include "export/output.h"
#include "ir/packing.h"

namespace weft::exporter {

Stateless::Stateless(const ir::Source& source, std::span<const std::string_view> names)
    : source_(source), inputs_(source.inputs()), outputs_(source.outputs()) {
  Names taken;
  for (const Port& port : inputs_) taken.take(port.name);
  for (const Port& port : outputs_) taken.take(port.name);
  std::vector<Port> firsts;
  for (size_t position = 0; position < names.size(); ++position) {
    const Constant& first = source.variables()[position];
    const auto port = [&](const std::string& name) {
      const auto& [type, shape] = first.descriptor();
      return Port{taken.take(name), type, std::vector<Dimension>(shape.begin(), shape.end())};
    };
    const std::string& name = inputs_.emplace_back(port(std::string(names[position]))).name;
    outputs_.push_back(port(name + ".next"));
    if (std::ranges::all_of(first.bytes(), [](std::byte each) { return each == std::byte{0}; })) continue;
    firsts.push_back(port(name + ".first"));
    first_values_.push_back(first);
  }
  outputs_.insert(outputs_.end(), firsts.begin(), firsts.end());
}

std::vector<ir::Value> Stateless::trace(ir::Graph& graph) const {
  std::vector<ir::Value> results = source_.trace(graph);
  for (const Constant& first : first_values_) results.push_back(ir::PackedConstant(first).add_to(graph));
  return results;
}

}  // namespace weft::exporter
