// Element-wise operators without options. Their operands broadcast.
//
// Comparisons, isNaN and isInfinite give uint8, as in WebNN; a reader that wants bool casts. Logical operators and the
// condition of `where` take uint8 or bool, and the former give the type that they take.
#pragma once

#include <string_view>
#include <vector>

#include "ops/operator.h"

namespace weft::ops {

struct Elementwise {
  int kind = 0;  // A row of the table in elementwise.cc.

  const Definition& definition() const;
  TensorType infer(Argument a, Argument b, Argument c) const;
  Value lower(Value a, Value b, Value c) const;
};

// By its WebNN name: "add", "greaterOrEqual", "relu", "where", "identity" and so on.
Elementwise elementwise(std::string_view name);
// Applies one. Unlike the functions of ir/build.h, it checks its operands.
Value apply_named(std::string_view name, std::vector<Value> operands);

Family elementwise_family();

}  // namespace weft::ops
