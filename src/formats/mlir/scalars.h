// The IR's scalar operations in the arith and math dialects, with the cases that those leave undefined filled in.
#pragma once

#include <span>
#include <string>

#include "formats/mlir/body.h"
#include "ir/scalar_op.h"

namespace weft::mlir {

// A scalar that the body has defined. MLIR's integers have no sign, so its type is kept beside it.
struct Element {
  std::string name;
  DataType type;
};

Element cast(Body& body, const Element& x, DataType type);
// Any operation but a leaf or a cast.
Element compute(Body& body, ir::ScalarOp op, const std::vector<Element>& arguments);

inline Element number(Body& body, Scalar value) { return {body.constant(value), value.type()}; }

}  // namespace weft::mlir
