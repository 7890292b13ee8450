// Arithmetic on float16 and bfloat16 is done in float32, and rounded only where the model asks: at an output, at a Cast
// to a narrow type, and before a discontinuity or a result that is no float. Models are tested on runtimes that do the
// same, and many would overflow if every node rounded.
//
// A node is imported twice. The model's types give its checks and its results' types, and float32 their values.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "formats/onnx/call.h"

namespace weft::onnx {

// For one trace.
class ExcessPrecision {
 public:
  // The inputs with which to import the node again, or nothing if its first `results` will do.
  std::optional<Scope> wider_inputs(const Node& node, const Scope& scope, ir::Operands results) const;
  // `wide` as `type`. A node that reads the result can have `wide` again.
  Value rounded(Value wide, DataType type);

 private:
  std::unordered_map<Value, Value> unrounded_;
};

}  // namespace weft::onnx
