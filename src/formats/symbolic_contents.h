// The contents of small tensors that depend only on constants and sizes: a file's shape arithmetic.
//
// Importers know nothing of this. Shape, Gather, Concat and the rest add ordinary nodes, whatever their inputs. When a
// Reshape then needs its target, those nodes' primitives are evaluated here, with a size on the tape for each element:
//
//   Concat(Slice(Shape(x), 0, 2), [12, 32])  ->  {x.size(0), x.size(1), 12, 32}
//
// Nothing else reads the nodes, so no backend ever sees them.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/scalar.h"
#include "ir/dim.h"
#include "ir/expression.h"
#include "ir/graph.h"
#include "ir/range_check.h"
#include "ir/tape.h"

namespace weft::symbolic {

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

// A count that follows from a made-up size does not show that the model is unsupported.
inline ErrorKind kind_of_excess(ir::Dim count) {
  return ir::Tape::is_provisional(count) ? ErrorKind::invalid_state : ErrorKind::unsupported;
}

// An int64 vector.
ir::Value sizes_value(ir::Graph& graph, const ir::Shape& sizes);

// Makes a range check of elements that are on the tape. With dynamic sizes it becomes a guard.
void enforce(const ir::RangeCheck& check, std::span<const Element> elements);

// For one trace.
class SymbolicContents {
 public:
  using Elements = std::vector<Element>;  // Row-major.

  // An operation that the tape lacks, such as a sine, costs a guard on its arguments. What depends on data, or
  // on a tensor that is large or whose length is dynamic, is observed in each run.
  const Elements& demand(ir::Value value) { return demand(value, 0); }
  // Only for the smallest tensors, and null where `demand` would need a guard or an observation.
  const Elements* known(ir::Value value) { return find(value, Effort::taping); }

  // `result` again, but made straight from its sizes if it is shape arithmetic on symbolic `operands`. A real tensor
  // operation that reads one static size out of a dynamic shape then sees a constant. Forces nothing.
  ir::Value condensed(ir::Value result, ir::Operands operands);

 private:
  enum class Effort { taping, forcing };
  using Memo = std::unordered_map<ir::Value, std::optional<Elements>>;

  const Elements* find(ir::Value root, Effort effort);
  const Elements& demand(ir::Value value, int depth);
  Elements observe(ir::Value value, int depth);
  const std::vector<ir::Value>& lowered(const ir::Node& node);

  Memo symbolic_;
  Memo forced_;
  std::unordered_map<const ir::Node*, std::vector<ir::Value>> lowered_;
};

}  // namespace weft::symbolic
