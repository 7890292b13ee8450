#include "export/intervals.h"

#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "export/basic.h"
#include "export/emit.h"

namespace weft::exporter {
namespace {

using ir::ScalarOp;
using ir::Value;

constexpr Interval unbounded{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// Of a function that is monotonic in each argument.
template <class Function>
Interval at_corners(Interval a, Interval b, const Function& f) {
  const std::array corners{f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) return unbounded;
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

// A Pointwise divides no integer by 0 or -1.
Interval of_quotient(Interval a, Interval b) {
  const auto divide = [](double x, double y) { return std::trunc(x / y); };
  const Interval by_positive = at_corners(a, {std::max(b.low, 1.0), std::max(b.high, 1.0)}, divide);
  if (b.low > -2) return by_positive;
  const Interval by_negative = at_corners(a, {b.low, std::min(b.high, -2.0)}, divide);
  return b.high < 1 ? by_negative : hull(by_positive, by_negative);
}

Interval of_remainder(Interval a, Interval b) {
  const double most = std::max(b.magnitude() - 1, 0.0);
  return {std::clamp(a.low, -most, 0.0), std::clamp(a.high, 0.0, most)};
}

// Bitwise operations keep the copies of the sign bit that their operands share.
Interval of_bits(ScalarOp op, Interval a, Interval b) {
  if (op == ScalarOp::bit_and && std::max(a.low, b.low) >= 0)
    return {0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high)};
  const Interval both = hull(a, b);
  const double power = std::exp2(std::ilogb(std::max({both.high, -both.low - 1, 1.0})) + 1);
  return {both.low < 0 ? -power : 0, power - 1};
}

// Before the result is rounded or wrapped to `type`.
Interval of_operation(ScalarOp op, DataType type, std::span<const Interval> x) {
  const auto [low, high] = x[0];
  // clang-format off
  switch (op) {
    case ScalarOp::cast: return is_float(type) ? x[0] : Interval{std::trunc(low), std::trunc(high)};
    case ScalarOp::neg: return {-high, -low};
    case ScalarOp::abs: return {std::max({low, -high, 0.0}), x[0].magnitude()};
    case ScalarOp::bit_not: return is_signed_integer(type) ? Interval{-1 - high, -1 - low} : unbounded;
    case ScalarOp::ceil: return {std::ceil(low), std::ceil(high)};
    case ScalarOp::floor: return {std::floor(low), std::floor(high)};
    case ScalarOp::add: return at_corners(x[0], x[1], std::plus());
    case ScalarOp::sub: return at_corners(x[0], x[1], std::minus());
    case ScalarOp::mul: return at_corners(x[0], x[1], std::multiplies());
    case ScalarOp::div: return is_float(type) ? unbounded : of_quotient(x[0], x[1]);
    case ScalarOp::rem: return is_float(type) ? unbounded : of_remainder(x[0], x[1]);
    case ScalarOp::min: return {std::min(low, x[1].low), std::min(high, x[1].high)};
    case ScalarOp::max: return {std::max(low, x[1].low), std::max(high, x[1].high)};
    case ScalarOp::bit_and:
    case ScalarOp::bit_or:
    case ScalarOp::bit_xor: return of_bits(op, x[0], x[1]);
    // NaN makes a comparison false, so none is known to be true.
    case ScalarOp::equal: return {0, high < x[1].low || x[1].high < low ? 0.0 : 1.0};
    case ScalarOp::less: return {0, low > x[1].high ? 0.0 : 1.0};
    case ScalarOp::select: return high == 0 ? x[2] : hull(x[1], x[2]);
    default: return unbounded;
  }
  // clang-format on
}

// Rounding keeps order, but integers that wrap may be anything.
Interval within_type(Interval exact, DataType type) {
  const Interval all = Interval::of(type);
  if (!all.contains(exact)) return all;
  return is_float(type)
             ? Interval{Scalar::from_real(type, exact.low).real(), Scalar::from_real(type, exact.high).real()}
             : exact;
}

// Tensors of floats are mostly weights, and are not read.
Interval of_constant(const Constant& data) {
  const DataType type = data.descriptor().data_type;
  const int64_t count = data.descriptor().element_count();
  if (count == 0 || (count > 1 && is_float(type))) return Interval::of(type);
  Interval found{unbounded.high, unbounded.low};
  for (int64_t index = 0; index < count; ++index) {
    const double element = data.element(index).real();
    found = hull(found, std::isnan(element) ? unbounded : Interval{element, element});
  }
  return found;
}

}  // namespace

Interval Interval::of(DataType type) { return {Scalar::lowest(type).real(), Scalar::highest(type).real()}; }

Intervals::Intervals(const ir::Graph& graph, FunctionRef<DataType(DataType)> port_type) {
  for (const ir::Node* node : graph.schedule()) {
    for (const Value value : node->values()) {
      intervals_[value] = node->as<ir::Input>() != nullptr ? Interval::of(port_type(value.type()))
                                                           : within_type(infer(*node), value.type());
    }
  }
}

Interval Intervals::infer(const ir::Node& node) const {
  if (const auto* literal = node.as<ir::Literal>()) return of_constant(literal->data);
  if (scalar_op_of(node) == ScalarOp::select) return of_selection(node);
  if (scalar_op_of(node)) return given(Value(node), {}, {});
  if (is_movement(node)) {
    Interval all = (*this)[node.operands[0]];
    for (size_t operand = 1; operand < node.operands.size(); ++operand) {
      if (!is_selector(node, operand)) all = hull(all, (*this)[node.operands[operand]]);
    }
    const auto* pad = std::get_if<Pad>(&node.as<Basic>()->kind);
    return pad != nullptr ? hull(all, {pad->value.real(), pad->value.real()}) : all;
  }
  const std::string_view name = node.name();
  if (name == "argMax")
    return {0, static_cast<double>(node.operands[0].size(options<ops::ArgMinMax>(node).axis).force() - 1)};
  if (name == "reduceMax" || name == "reduceMin") return (*this)[node.operands[0]];
  if (name != "reduceSum" || is_float(node.operands[0].type())) return unbounded;
  const auto count = static_cast<double>(product(ops::sizes_of(node.operands[0], reduced_axes(node))).force());
  return at_corners((*this)[node.operands[0]], {count, count}, std::multiplies());
}

// In select(i < 0, i + n, i), each branch sees only its own side of i.
Interval Intervals::of_selection(const ir::Node& select) const {
  const Value condition = select.operands[0];
  const std::optional<ScalarOp> test = scalar_op_of(condition.node());
  if ((test != ScalarOp::less && test != ScalarOp::less_equal) || is_float(condition.operand(0).type()))
    return given(Value(select), {}, {});
  const double gap = test == ScalarOp::less ? 1 : 0;
  // Of a branch that is taken where `small` + `least` <= `large`.
  const auto where = [&](Value branch, Value small, Value large, double least) {
    const Interval a = (*this)[small];
    const Interval b = (*this)[large];
    if (a.low + least > b.high) return (*this)[branch];
    const Interval first = given(branch, small, {a.low, std::min(a.high, b.high - least)});
    const Interval second = given(branch, large, {std::max(b.low, a.low + least), b.high});
    return Interval{std::max(first.low, second.low), std::min(first.high, second.high)};
  };
  return hull(where(select.operands[1], condition.operand(0), condition.operand(1), gap),
              where(select.operands[2], condition.operand(1), condition.operand(0), 1 - gap));
}

Interval Intervals::given(Value value, Value known, Interval bounds) const {
  if (value == known) return bounds;
  const std::optional<ScalarOp> op = scalar_op_of(value.node());
  if (!op || (known && std::ranges::count(value.node().operands, known) == 0)) return (*this)[value];
  std::vector<Interval> operands;
  for (const Value operand : value.node().operands) operands.push_back(operand == known ? bounds : (*this)[operand]);
  return within_type(of_operation(*op, value.type(), operands), value.type());
}

}  // namespace weft::exporter
