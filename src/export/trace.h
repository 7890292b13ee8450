// Tracing a model in order to write it. The trace holds at all sizes that stay dynamic, or the model is refused.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/scalar.h"
#include "ir/dim.h"
#include "ir/source.h"
#include "ir/tape.h"
#include "weft/descriptor.h"
#include "weft/number.h"

namespace weft::exporter {

// The shapes and values that a caller gives a model's inputs before it is written, by their names.
struct FixedInputs {
  std::map<std::string, std::vector<int64_t>> shapes{};  // Or one size, under the name of a dynamic dimension.
  std::map<std::string, Number> values{};                // Such an input becomes a constant.
};

struct SettledInput {
  Port port;
  bool is_fixed = false;  // Whether it has changed. Then it has a shape.
  std::optional<Scalar> value{};
};

bool has_dynamic_size(const std::vector<Dimension>& shape);
// The builder calls a dynamic size "?<number>" if it was computed or has no name, and Paddle's exporter calls all "?".
bool has_own_name(const Dimension& size);
// Whether some input has a dimension of that name, and no input is called so.
bool names_dimension(const std::vector<Port>& inputs, std::string_view name);

// One for each of `inputs`. Dimensions of one name share a size, unless both inputs are given shapes. Throws if `fixed`
// names another, or gives one a shape or a value that it cannot have.
std::vector<SettledInput> settle(const std::vector<Port>& inputs, const FixedInputs& fixed);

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

// A model whose caller keeps its variables, for a format that has none.
// After the model's own ports, each variable "v" is an input "v" and an output "v.next". Last comes an output "v.first"
// for each that does not start as zeros.
class Stateless final : public ir::Source {
 public:
  // `source` must outlive this.
  explicit Stateless(const ir::Source& source);

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given) const override;

 private:
  const ir::Source& source_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Constant> first_values_;
};

}  // namespace weft::exporter
