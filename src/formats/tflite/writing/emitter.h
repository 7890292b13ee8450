// The IR's values as tensors of a .tflite model.
#pragma once

#include <unordered_map>

#include "formats/tflite/writing/model_builder.h"
#include "ir/graph.h"

namespace weft::tflite::emitting {

// LiteRT takes 8-bit and 16-bit integers to be quantised, and has few kernels for narrow floats. So inside a graph each
// value has the first of bool, float32, int32 and int64 that holds its type. Throws if none does.
DataType carried_as(DataType type);

Sizes sizes_of(ir::Value value);

// The exception: bytes that a quantised operator reads or gives stay bytes, with a scale. So do those that are only
// moved to or from there.
using Scales = std::unordered_map<ir::Value, Quantization>;

class Emitter : public ModelBuilder {
 public:
  explicit Emitter(Scales scales) : scales_(std::move(scales)) {}

  void input(ir::Value value, const std::string& name);
  void output(ir::Value value, const std::string& name);

  void define(ir::Value value, Handle tensor) { tensors_.insert_or_assign(value, std::move(tensor)); }
  // In place of a value that was refused, so that the nodes after it are checked too.
  void stand_in(ir::Value value);
  // A literal is written when it is first asked for.
  Handle tensor(ir::Value value);
  bool is_scaled(ir::Value value) const { return scales_.contains(value); }
  Handle bytes(ir::Value value, const Quantization& wanted);
  // As bytes if it is scaled.
  Handle held(ir::Value value) { return is_scaled(value) ? bytes(value, scales_.at(value)) : tensor(value); }

  Handle number(Scalar value, const Sizes& shape = {});
  // A scalar with the scale of `x`, if that has one.
  Handle number_like(const Handle& x, Scalar value);
  // Of int32. By default it has one axis.
  Handle list(const Sizes& entries, const std::optional<Sizes>& shape = {});

  // With the type and shape of a node's result.
  Handle finish(ir::Value result, Builtin code, const std::vector<Handle>& inputs, Options options = {});
  Handle cast(const Handle& x, DataType type);
  Handle reshape(const Handle& x, const Sizes& shape);
  // `amounts` has a beginning and an end for each axis in turn.
  Handle pad(const Handle& x, const Sizes& amounts, Scalar value);

 private:
  Quantization scale_of(ir::Value value) const { return is_scaled(value) ? scales_.at(value) : Quantization(); }

  Scales scales_;
  std::unordered_map<ir::Value, Handle> tensors_;
};

// operators.cc

// The operators that LiteRT has nearly as they are. Any other is lowered.
bool has_operator(const ir::Node& node);
Handle write_operator(Emitter& out, const ir::Node& node);

// One operator of the file's, before its result has a type.
struct Draft {
  Builtin code;
  std::vector<Handle> inputs;
  Options options{};
};
// For a node that has a window, whatever its type. `x` has its operands.
Draft draft_window(Emitter& out, const ir::Node& node, std::vector<Handle> x, wire::Activation activation = {});
Draft draft_resize(Emitter& out, const ir::Node& node, const Handle& image);

// integers.cc

// Any movement but a scatter.
bool is_plain_movement(const ir::Node& node);
// Of a legalized graph.
Scales find_scales(const ir::Graph& graph);
// For ops::Quantized, as `use_integers` leaves it, and ops::LookUp.
Handle write_integer_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::tflite::emitting
