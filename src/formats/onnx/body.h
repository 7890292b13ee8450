// A loop's step or a branch, as a network of its own that a host op runs. It is compiled when it is first entered.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "formats/onnx/network.h"
#include "formats/onnx/tracer.h"
#include "ir/source.h"

namespace weft::onnx {

// It outlives the graph that it was made for, so may hold none of its values.
struct Step {
  const Node* node;
  // From the values that change from step to step, and those that all steps share.
  std::function<std::vector<Value>(Tracer&, ir::Operands varying, ir::Operands shared)> trace;
};

// An input of a body, which keeps the static sizes of its first value unless it may change its shape.
Port port_for(Value value, bool keeps_shape = true);

// How the values that all steps share get into a body. Whatever is computed from constants alone is computed there
// again, so that the backend folds and packs it, once. The rest are passed as inputs.
class Captures {
 public:
  // Adds what is to be passed to `operands`. Any of `values` may be absent, or a sequence.
  Captures(Tracer& tracer, ir::Operands values, std::vector<Value>& operands);

  const std::vector<Port>& ports() const { return ports_; }
  // The same values in the body's trace. That is also given the entropy.
  std::vector<Value> restore(Tracer& tracer, ir::Operands given) const;

 private:
  struct Capture {
    enum class Kind : uint8_t { absent, constant, tensor, list };
    Kind kind = Kind::absent;
    size_t position = 0;      // Among the constants or the ports.
    DataType type = float32;  // A narrow float may be passed as the float32 that it stands for.
  };

  std::vector<Capture> captures_;  // The last is the entropy.
  std::vector<Port> ports_;
  ir::Subgraph constants_;
};

class Body final : public ir::Source {
 public:
  // Its inputs are `varying`, and then those of `shared`.
  Body(Step step, std::vector<Port> varying, std::shared_ptr<const Captures> shared, size_t output_count);

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::vector<Value> trace(ir::Graph& graph, ir::Operands given) const override;

  // What it would give for inputs like these, without running it. A size that depends on data that they lack is free.
  std::optional<std::vector<Port>> foresee(std::span<const TensorView> inputs) const;

 private:
  std::vector<Value> trace(Tracer& tracer, ir::Operands given) const;

  Step step_;
  std::shared_ptr<const Captures> shared_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace weft::onnx
