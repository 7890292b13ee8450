// The element-wise functions whose accuracy is tested. docs/operators.md prints this table.
#pragma once

#include <string>
#include <vector>

#include "weft/graph_builder.h"

namespace weft::accuracy {

struct Function {
  std::string name;  // The operator's, or a formula.
  double (*exact)(double x);
  double bound;                                          // In ULP of float32.
  Operand (*build)(GraphBuilder&, Operand x) = nullptr;  // For an operator that takes more than x.
  double scale = 0;                                      // See ulp_error.
};

// Every float16 result is a float32 one, rounded once more.
inline constexpr double float16_bound = 0.51;

const std::vector<Function>& functions();

}  // namespace weft::accuracy
