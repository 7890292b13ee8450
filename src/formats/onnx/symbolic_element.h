// One element of a tensor of shape arithmetic, and the scalar operations on such elements.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "base/scalar.h"
#include "ir/dim.h"
#include "ir/expression.h"

namespace weft::onnx {

// A number that is the same at all sizes, or else an integer, bool or float on the tape.
class Element {
 public:
  Element() = default;
  Element(Scalar number) : type_(number.type()), content_(number) {}
  Element(DataType type, ir::Dim integer);
  Element(DataType type, ir::Real real);

  DataType type() const { return type_; }
  bool is_static() const { return std::holds_alternative<Scalar>(content_); }
  ir::Dim integer() const;  // Not for floats.
  ir::Real real() const;
  // At the price of a guard, unless it is static.
  Scalar force() const;

 private:
  DataType type_ = float32;
  std::variant<Scalar, ir::Dim, ir::Real> content_;
};

// What eval::compute would give. Nothing if an argument is symbolic and the tape has no such operation.
std::optional<Element> compute(ir::ScalarOp op, DataType type, std::span<const Element> arguments);

// Whether `size` is at least 0 at all sizes that pass the guards so far. Every tensor's sizes are.
inline bool is_never_negative(ir::Dim size) { return (size >= 0).is_certain(); }
inline ir::Dim at_least_zero(ir::Dim size) { return is_never_negative(size) ? size : max(size, 0); }
inline ir::Dim ceil(ir::Real real) { return -(ir::Real(0.0) - real).floor(); }

}  // namespace weft::onnx
