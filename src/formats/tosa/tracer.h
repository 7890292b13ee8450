// Adds the blocks of a valid network to graphs of the IR.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "formats/tosa/network.h"
#include "ir/packing.h"
#include "ir/source.h"
#include "weft/tosa/load.h"

namespace weft::tosa {

Port port_of(const Symbol& symbol);

class Tracer {
 public:
  // Throws if the network has what weft cannot run, and lists it. `data_of` is asked once for each constant.
  Tracer(const Network& network, const std::vector<CustomOperator>& custom_operators,
         const std::function<Constant(const Symbol&)>& data_of);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // `inputs` says what each of `given` is. Gives what each of `outputs` is once the block has run.
  // Adds the block's calls to `nodes`, unless that is null.
  std::vector<ir::Value> trace(const Body& body, const Symbols& inputs, const Symbols& outputs, ir::Graph& graph,
                               ir::Operands given, std::vector<ir::FileNode>* nodes = nullptr) const;

 private:
  // A host op, and what it reads and writes. That is more than its call names, if its regions borrow anything.
  struct Control {
    ir::Operation host_op;
    Symbols inputs;
    Symbols outputs;
  };
  Control control_flow(const Call& call) const;

  std::unordered_map<const Symbol*, ir::PackedConstant> constants_;
  std::unordered_map<const Call*, Control> controls_;
};

}  // namespace weft::tosa
