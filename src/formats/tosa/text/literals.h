// MLIR's numbers and constants, read into the bytes that a FlatBuffer would hold.
#pragma once

#include "base/memory.h"
#include "formats/tosa/text/syntax.h"
#include "weft/quantization.h"

namespace weft::tosa::text {

// Throws unless TOSA 1.0 has the type's elements.
void check_element_type(const Type& type);

// `1.5 : f32`, whose type must be `expected`.
double read_number(const Syntax& syntax, Scanner in, DType expected);

// `dense<...> : T` or `dense_resource<name> : T`. Its type comes first, so that the caller may refuse the size.
class Literal {
 public:
  Literal(const Syntax& syntax, Scanner in);

  const Type& type() const { return type_; }
  uint64_t byte_length() const;
  Memory read() const;

 private:
  const Syntax& syntax_;
  Scanner start_;
  Type type_;
};

// Of a type that has `quantization`.
Quantization read_quantization(const Type& type);

}  // namespace weft::tosa::text
