// The IR's values as tensors of a TOSA graph, which has no unsigned or 64-bit integers.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "export/emit.h"
#include "export/trace.h"
#include "weft/tosa/builder.h"

namespace weft::tosa::emitting {

using Sizes = std::vector<int64_t>;

struct Handle {
  std::string name;
  DataType type;  // One that TOSA has.
  Sizes shape;
};

// The type that holds the same values inside a graph. For int64, see int64.h. Throws if there is none.
DataType carried_as(DataType type);
Sizes sizes_of(const ir::Shape& shape);

class Emitter {
 public:
  explicit Emitter(const exporter::Interface& interface);

  // What is added from now on is named after this.
  void set_label(std::string_view label) { label_ = label; }

  // At the edges, an unsigned integer is the signed one of the same bits.
  void input(ir::Value value, const std::string& name);
  void output(ir::Value value, const std::string& name);

  void define(ir::Value value, Handle handle) { handles_.insert_or_assign(value, std::move(handle)); }
  // Declares an input in place of a value that was refused, so that the nodes after it are checked too.
  void stand_in(ir::Value value);
  // A literal is written when it is first asked for, and in the shape that is asked for.
  Handle handle(ir::Value value) { return handle(value, sizes_of(value.shape())); }
  Handle handle(ir::Value value, const Sizes& shape);

  // With `rank` axes of size 1.
  Handle number(Scalar value, size_t rank = 1);
  Handle list(const Sizes& sizes);
  Handle constant(const Constant& data, const Sizes& shape);

  Handle apply(const OperatorKind& kind, const std::vector<Handle>& inputs, DataType type, const Sizes& shape);
  // With the type and shape of the first input.
  Handle apply(const OperatorKind& kind, const std::vector<Handle>& inputs) {
    return apply(kind, inputs, inputs[0].type, inputs[0].shape);
  }
  Handle cast(const Handle& x, DataType type);
  // The low bits of an integer, as `type` reads them and `carried_as(type)` holds them.
  Handle wrap(const Handle& x, DataType type);
  Handle reshape(const Handle& x, const Sizes& shape);
  Handle slice(const Handle& x, const Sizes& starts, const Sizes& shape);
  // `amounts` has a beginning and an end for each axis in turn.
  Handle pad(const Handle& x, const Sizes& amounts, Scalar value);

  std::vector<std::byte> build() { return builder_.build(); }

 private:
  Builder builder_;
  std::string label_;
  exporter::Names names_;
  std::vector<std::string> input_names_;
  std::unordered_map<ir::Value, Handle> handles_;
  std::map<std::pair<uint64_t, Sizes>, Handle> constants_;  // By id and shape.
  std::map<std::string, Handle> numbers_;
  std::map<Sizes, Handle> lists_;
};

// operators.cc: those that TOSA has nearly as they are. Any other is lowered.
bool has_operator(const ir::Node& node);
Handle write_operator(Emitter& out, const ir::Node& node);

// Whether TOSA has the window of a convolution, if that is what the node is, whatever its type.
bool has_window(const ir::Node& node);
// What a convolution or an average pooling reads. `other_zero` is the filter's, or a pooling's result's.
struct WindowOperands {
  Handle image;
  ir::Value filter;
  ir::Value bias;
  Handle zero;
  Handle other_zero;
};
Handle write_window(Emitter& out, const ir::Node& node, const WindowOperands& operands);

// integers.cc

// Between `use_integers` and `legalize`: ops::Quantized becomes integer arithmetic, in which products of bytes are
// found.
void lower_quantized_operators(ir::Graph& graph);
bool has_integer_operator(const ir::Node& node);
Handle write_integer_operator(Emitter& out, const ir::Node& node);

// division.cc

// The values of a legalized graph that reach a floor, a ceiling, a cast to integers, a comparison or an argMax. A sum
// of many terms or a transcendental function on the way ends the search, since TOSA leaves their rounding open anyway.
std::unordered_set<ir::Value> magnified_values(const ir::Graph& graph);

// The operands broadcast.
Handle quotient(Emitter& out, const Handle& x, const Handle& y, bool is_magnified);
Handle square_root(Emitter& out, const Handle& x, bool is_magnified);

}  // namespace weft::tosa::emitting
