// The IR's values as tensors of a .tflite model.
#pragma once

#include <unordered_map>

#include "formats/tflite/model_builder.h"
#include "ir/graph.h"

namespace weft::tflite {

// LiteRT takes 8-bit and 16-bit integers to be quantised, and has few kernels for narrow floats. So inside a graph each
// value has the first of bool, float32, int32 and int64 that holds its type. Throws if none does.
DataType carried_as(DataType type);

class Emitter : public ModelBuilder {
 public:
  void input(ir::Value value, const std::string& name);
  void output(ir::Value value, const std::string& name);

  void define(ir::Value value, Tensor tensor) { tensors_.insert_or_assign(value, std::move(tensor)); }
  // In place of a value that was refused, so that the nodes after it are checked too.
  void stand_in(ir::Value value);
  // A literal is written when it is first asked for.
  Tensor tensor(ir::Value value);

  Tensor number(Scalar value, const Sizes& shape = {});
  // Of int32. By default it has one axis.
  Tensor list(const Sizes& entries, const std::optional<Sizes>& shape = {});

  // With the type and shape of a node's result.
  Tensor finish(ir::Value result, Builtin code, const std::vector<Tensor>& inputs, Options options = {});
  Tensor cast(const Tensor& x, DataType type);
  Tensor reshape(const Tensor& x, const Sizes& shape);
  // `amounts` has a beginning and an end for each axis in turn.
  Tensor pad(const Tensor& x, const Sizes& amounts, Scalar value);

 private:
  std::unordered_map<ir::Value, Tensor> tensors_;
};

// The operators that LiteRT has nearly as they are. Any other is lowered.
bool has_operator(const ir::Node& node);
Tensor write_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::tflite
