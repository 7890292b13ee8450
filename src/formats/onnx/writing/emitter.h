// The IR's values and sizes as tensors of an ONNX graph.
#pragma once

#include <unordered_map>

#include "formats/onnx/writing/model_builder.h"
#include "ir/graph.h"

namespace weft::onnx {

// Few operators take 4-bit types, so inside a graph each such element has a byte.
constexpr DataType carried_as(DataType type) { return type == int4 ? int8 : (type == uint4 ? uint8 : type); }

// A cast of a literal to a 4-bit type, which is how such weights are held.
bool is_packed_literal(ir::Value value);

class Emitter : public ModelBuilder {
 public:
  Emitter(ir::Operands inputs, const exporter::Interface& interface, bool is_given_sizes);

  void define(ir::Value value, Tensor tensor) { tensors_[value] = tensor; }
  // A literal, packed or not, is written when it is first asked for. Nothing gives an input that is left out.
  Tensor tensor(ir::Value value);
  std::vector<Tensor> tensors(ir::Operands values);

  // A packed literal in its own type, and in any shape.
  Tensor packed(ir::Value value, const ir::Shape& shape);

  Tensor scalar(Scalar number);
  Tensor integers(const std::vector<int64_t>& list);
  // Of int64, with one axis.
  Tensor sizes(const ir::Shape& shape);

  Tensor cast(Tensor source, DataType type);
  Tensor reshape(ir::Value source, const ir::Shape& shape);

  const std::vector<GivenSize>& given_sizes() const { return given_sizes_; }

 private:
  Tensor size(ir::Dim dim);
  Tensor compute(ir::Dim dim);

  bool is_given_sizes_;
  std::vector<GivenSize> given_sizes_;
  std::unordered_map<ir::Value, Tensor> tensors_;
  std::map<int, Tensor> sizes_;                         // By slot.
  std::map<int, std::pair<Tensor, int64_t>> measures_;  // By slot: the input and the axis that have the size.
};

// The types that ONNX allows an operator and that runtimes commonly implement.
inline constexpr TypeSet real_types{float16, float32, float64};
inline constexpr TypeSet signed_arithmetic_types = real_types | TypeSet{int32, int64};
inline constexpr TypeSet arithmetic_types = signed_arithmetic_types | TypeSet{uint64};

// operators.cc: those that ONNX has as they are. Any other is lowered.
bool has_operator(const ir::Node& node);
Tensor write_operator(Emitter& out, const ir::Node& node);

}  // namespace weft::onnx
