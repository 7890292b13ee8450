// Quotients and square roots of float32, which TOSA can only estimate: by RECIPROCAL and MUL, or RSQRT and RECIPROCAL.
//
// An estimate may be a unit or two off in the last place, so floor(41 * (1 / 41)) is 0. Where a later step would
// magnify that, one step of Newton's method follows, on a residual that is computed without rounding. The result is
// then exact whenever float32 can hold the true one.
#include <algorithm>
#include <array>

#include "export/basic.h"
#include "formats/tosa/writing/emitter.h"

namespace weft::tosa::emitting {
namespace {

using ir::ScalarOp;

bool is_discontinuous(const ir::Node& node) {
  const std::optional<ScalarOp> op = exporter::scalar_op_of(node);
  if (!op) return node.name() == "argMax";
  return op == ScalarOp::floor || op == ScalarOp::ceil || is_comparison(*op) ||
         (op == ScalarOp::cast && !is_float(node.results[0].element));
}

bool rounds_exactly(const ir::Node& node) {
  using enum ScalarOp;
  constexpr std::array exact{cast, neg, abs, sqrt, add, sub, mul, div, min, max, select};
  if (const std::optional<ScalarOp> op = exporter::scalar_op_of(node)) return std::ranges::count(exact, *op) > 0;
  return exporter::is_movement(node) || node.name() == "reduceMax" || node.name() == "reduceMin" ||
         node.name() == "maxPool2d";
}

class Arithmetic {
 public:
  explicit Arithmetic(Emitter& out) : out_(out) {}

  Handle add(const Handle& a, const Handle& b) const { return apply(kind::Add{}, {a, b}); }
  Handle subtract(const Handle& a, const Handle& b) const { return apply(kind::Sub{}, {a, b}); }
  Handle multiply(const Handle& a, const Handle& b) const {
    return apply(kind::Mul{}, {a, b, out_.number(Scalar::from_integer(int8, 0))});
  }
  Handle multiply(const Handle& a, double b) const {
    return multiply(a, out_.number(Scalar::from_real(float32, b), a.shape.size()));
  }

  // x - a * b, where the two nearly cancel. This is Dekker's product: the halves of a and b multiply without rounding.
  Handle residual(const Handle& x, const Handle& a, const Handle& b) const {
    const std::array<Handle, 2> a_halves = halves(a);
    const std::array<Handle, 2> b_halves = a.name == b.name ? a_halves : halves(b);
    const Handle rounded = multiply(a, b);
    Handle excess = rounded;
    for (const Handle& left : a_halves) {
      for (const Handle& right : b_halves) excess = subtract(excess, multiply(left, right));
    }
    return add(subtract(x, rounded), excess);
  }

  // A correction that is not small comes from an infinity, a NaN or an underflow on the way, and is dropped.
  Handle corrected(const Handle& estimate, const Handle& correction) const {
    const Handle limit = multiply(out_.apply(kind::Abs{}, {estimate}), 0x1p-20);
    const Handle is_small =
        out_.apply(kind::Greater{}, {limit, out_.apply(kind::Abs{}, {correction})}, boolean, limit.shape);
    return out_.apply(kind::Select{}, {is_small, add(estimate, correction), estimate}, float32, limit.shape);
  }

 private:
  Handle apply(const OperatorKind& kind, const std::vector<Handle>& x) const {
    Sizes shape = x[0].shape;
    std::ranges::transform(shape, x[1].shape, shape.begin(), std::ranges::max);
    return out_.apply(kind, x, float32, shape);
  }

  // Veltkamp's split into two numbers of 12 bits each.
  std::array<Handle, 2> halves(const Handle& x) const {
    const Handle scaled = multiply(x, 0x1p12 + 1);
    const Handle upper = subtract(scaled, subtract(scaled, x));
    return {upper, subtract(x, upper)};
  }

  Emitter& out_;
};

}  // namespace

std::unordered_set<ir::Value> magnified_values(const ir::Graph& graph) {
  std::unordered_set<ir::Value> magnified;
  std::vector<const ir::Node*> nodes = graph.schedule();
  std::ranges::reverse(nodes);
  for (const ir::Node* node : nodes) {
    if (is_discontinuous(*node) || (magnified.contains(ir::Value(*node)) && rounds_exactly(*node)))
      magnified.insert(node->operands.begin(), node->operands.end());
  }
  return magnified;
}

Handle quotient(Emitter& out, const Handle& x, const Handle& y, bool is_magnified) {
  const Arithmetic math(out);
  const Handle reciprocal = out.apply(kind::Reciprocal{}, {y});
  Handle estimate = math.multiply(x, reciprocal);
  if (!is_magnified) return estimate;
  return math.corrected(estimate, math.multiply(math.residual(x, estimate, y), reciprocal));
}

Handle square_root(Emitter& out, const Handle& x, bool is_magnified) {
  const Arithmetic math(out);
  const Handle reciprocal = out.apply(kind::Rsqrt{}, {x});
  Handle estimate = out.apply(kind::Reciprocal{}, {reciprocal});
  if (!is_magnified) return estimate;
  return math.corrected(estimate, math.multiply(math.multiply(math.residual(x, estimate, estimate), 0.5), reciprocal));
}

}  // namespace weft::tosa::emitting
