// A subgraph of a .tflite file as nodes of the IR, and each operator as its importer sees it.
#pragma once

#include <vector>

#include "base/vectors.h"
#include "formats/symbolic_contents.h"
#include "formats/tflite/network.h"
#include "ir/source.h"
#include "ops/quantized.h"

namespace weft::tflite {

using ir::Dim;
using ir::Shape;
using ir::Value;
using ops::QuantizedValue;
using Values = std::vector<Value>;

// For one trace.
class Tracer {
 public:
  // `variables` has a value for each of the network's, or is empty if the subgraphs use none.
  Tracer(const Network& network, ir::Graph& graph, ir::Operands variables, std::vector<ir::FileNode>* listed = nullptr)
      : network_(network), graph_(graph), variables_(variables.begin(), variables.end()), listed_(listed) {}

  Values trace(int subgraph, ir::Operands inputs);

  const Network& network() const { return network_; }
  ir::Graph& graph() const { return graph_; }
  symbolic::SymbolicContents& contents() { return contents_; }
  // As they stand.
  const Values& variables() const { return variables_; }
  void assign(int variable, Value value);

 private:
  struct Scope;
  void trace_operator(int position, Scope& scope);

  const Network& network_;
  ir::Graph& graph_;
  Values variables_;
  std::vector<ir::FileNode>* listed_;
  symbolic::SymbolicContents contents_;
};

class Call {
 public:
  Call(Tracer& tracer, const Subgraph& subgraph, const Operator& op, Values inputs)
      : tracer_(tracer), subgraph_(subgraph), op_(op), inputs_(std::move(inputs)) {}

  Tracer& tracer() const { return tracer_; }
  ir::Graph& graph() const { return tracer_.graph(); }
  const Operator& op() const { return op_; }
  const Tensor& tensor(int number) const { return subgraph_.tensors[number]; }

  // The defaults, if the operator has no such table. `Fields` is one of the schema's structs, which end in T.
  template <class Fields>
  Fields fields() const {
    Fields unpacked;
    if (const auto* table = op_.table->fields_as<typename Fields::TableType>()) table->UnPackTo(&unpacked);
    return unpacked;
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has(int position) const { return position < input_count() && inputs_[position]; }
  // As it is stored. These throw if it is absent, or has another rank than one that is given.
  Value input(int position, std::optional<int> rank = {}) const;
  const Tensor& input_tensor(int position) const;
  // With its scales, or as real numbers. Both may be absent, and widen narrow floats and 4-bit integers.
  QuantizedValue operand(int position) const;
  Value real(int position) const { return ops::dequantized(operand(position)); }
  // The contents of an input that decides a shape. If they depend on data, that ends a stage.
  Shape sizes(int position) const;
  Dim size(int position) const;
  // Of a tensor of that rank, counting from the end if they are negative.
  std::vector<int> axes(int position, int rank) const;

  int output_count() const { return static_cast<int>(op_.outputs.size()); }
  const Tensor& result(int position = 0) const;
  DataType result_type(int position = 0) const { return result(position).port.data_type; }

  // The first result: `operation` and then `activation`, on quantised tensors if there are any.
  Value compute(ir::Operation operation, const std::vector<QuantizedValue>& operands,
                wire::Activation activation = wire::Activation::none) const;
  // The first result, from real numbers.
  Value stored(Value real, wire::Activation activation = wire::Activation::none) const;

  // `RESHAPE "name"`
  std::string culprit() const { return ir::describe_call(op_.type, subgraph_.label(op_)); }

 private:
  Tracer& tracer_;
  const Subgraph& subgraph_;
  const Operator& op_;
  Values inputs_;
};

int resolve_axis(int64_t axis, int rank);
Value activated(Value real, wire::Activation activation);

}  // namespace weft::tflite
