// The walk over a legalized graph, for a format that may refuse its inputs and outputs as well as its nodes.
#pragma once

#include "base/format.h"
#include "export/faults.h"
#include "export/trace.h"
#include "ir/primitives.h"

namespace weft::exporter {

// `write(out, node)` gives what `out.define` takes. `out.stand_in` defines a value that was refused, so that the nodes
// after it are checked too. Literals are left for `out` to write when they are needed.
template <class Emitter, class Write>
void emit_all(const ir::Graph& graph, const Interface& interface, std::string_view file, Emitter& out,
              const Write& write) {
  Faults faults;
  for (size_t position = 0; position < interface.inputs.size(); ++position) {
    const ir::Value input = graph.inputs()[position];
    const std::string& name = interface.inputs[position].name;
    out.set_label(name);
    if (!faults.attempt("input " + quote(name), [&] { out.input(input, name); })) out.stand_in(input);
  }
  for (const ir::Node* node : graph.schedule()) {
    if (node->as<ir::Input>() != nullptr || node->as<ir::Literal>() != nullptr) continue;
    out.set_label(node->label);
    if (faults.attempt(*node, [&] { out.define(ir::Value(*node), write(out, *node)); })) continue;
    for (const ir::Value result : node->values()) out.stand_in(result);
  }
  for (size_t position = 0; position < interface.outputs.size(); ++position) {
    const std::string& name = interface.outputs[position];
    out.set_label(name);
    faults.attempt("output " + quote(name), [&] { out.output(graph.outputs()[position], name); });
  }
  faults.refuse_if_any(file);
}

}  // namespace weft::exporter
