// The activations that other operators have built in.
#pragma once

#include <optional>
#include <string_view>

#include "ir/graph.h"

namespace weft::onnx {

// One that a recurrent or fused operator names, with its parameters.
struct Activation {
  // Parameters that are left out have the defaults of the operator of that name, which may be in any case.
  explicit Activation(std::string_view name);

  int parameter_count() const;
  ir::Value operator()(ir::Value x) const;

  std::string_view name;  // As ONNX spells it.
  double alpha = 0;
  double beta = 0;
};

// Both take float32 or float64.
ir::Value approximate_gelu(ir::Value x);
ir::Value swish(ir::Value x, double alpha = 1);

}  // namespace weft::onnx
