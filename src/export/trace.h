// Tracing a model in order to write it. The trace holds at all sizes that stay dynamic, or the model is refused.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "export/fixed_inputs.h"
#include "ir/dim.h"
#include "ir/source.h"
#include "ir/tape.h"

namespace weft::exporter {

// What a file calls a graph's inputs and outputs, by position.
struct Interface {
  std::vector<Port> inputs{};  // Each has a shape, in which a dynamic size may have no name.
  std::vector<std::string> outputs{};
};

enum class DynamicSizes { kept, refused };

class Trace {
 public:
  // `file` is how messages call the format: "an .onnx file".
  Trace(const ir::Source& source, const FixedInputs& fixed, std::string_view file, DynamicSizes dynamic_sizes);

  // Its nodes have labels, and the first slots of its tape are the inputs' dynamic sizes, in order.
  ir::Graph& graph() { return graph_; }
  const Interface& interface() const { return interface_; }

  // Throws if anything has branched on a dynamic size. Lowering may, so a writer calls this when it has finished.
  void check_no_guards();

 private:
  ir::TensorType type_of(const Port& port, std::map<std::string, ir::Dim>& named_sizes);

  std::string file_;
  ir::Tape tape_{ir::Tape::Mode::provisional};
  ir::Graph graph_;
  Interface interface_;
};

// By slot, and so each after its arguments: `sizes` and all behind them, short of the static ones and the known slots.
// A writer writes them in this order, since formulas can be too deep to recurse.
std::map<int, ir::Dim> sizes_behind(std::vector<ir::Dim> sizes, FunctionRef<bool(int slot)> is_known);

}  // namespace weft::exporter
