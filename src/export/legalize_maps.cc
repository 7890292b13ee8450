// Maps, as the element-wise operations that a format has. One that it lacks is done at a wider type, or by a formula.
#include <cmath>
#include <numbers>

#include "base/budget.h"
#include "export/basic.h"
#include "export/rules.h"
#include "ir/build.h"
#include "passes/maps.h"

namespace weft::exporter {
namespace {

using ir::MapOperand;
using ir::ScalarOp;
using ir::Shape;
using ir::Value;
using Arguments = std::vector<Value>;

Value less(MapOperand a, MapOperand b) { return map(ScalarOp::less, {a, b}); }
Value equal(MapOperand a, MapOperand b) { return map(ScalarOp::equal, {a, b}); }
Value magnitude(Value x) { return map(ScalarOp::abs, x); }
Value complement(Value x) { return map(ScalarOp::bit_not, x); }
Value number_like(Value x, double number) { return fill(x.graph(), Scalar::from_real(x.type(), number), {}); }

// Formulas

Value round_even(Value x) {
  const Value below = map(ScalarOp::floor, x);
  const Value fraction = x - below;
  const Value is_odd = less(map(ScalarOp::floor, below * 0.5) * 2.0, below);
  return select(select(is_odd, map(ScalarOp::less_equal, {0.5, fraction}), less(0.5, fraction)), map(ScalarOp::ceil, x),
                below);
}

// Near 0 the subtraction would cancel, and e^x - 1 = 2t / (1 - t), where t = tanh(x / 2).
Value expm1(Value x) {
  const Value t = map(ScalarOp::tanh, x * 0.5);
  return select(less(magnitude(x), 1.0), t * 2.0 / (1.0 - t), map(ScalarOp::exp, x) - 1.0);
}

// Near 0 the sum would round x away, and ln(1 + x) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = x / (2 + x) is at most
// 1 / 7. Measuring that rounding as (1 + x) - 1 would be shorter, but a runtime may simplify it to x.
Value log1p(Value x) {
  const Value ratio = x / (x + 2.0);
  const Value square = ratio * ratio;
  const int last_power = x.type() == float64 ? 19 : 7;
  Value series = number_like(x, 2.0 / last_power);
  for (int power = last_power - 2; power > 0; power -= 2) series = series * square + 2.0 / power;
  return select(less(magnitude(x), 0.25), series * ratio, map(ScalarOp::log, x + 1.0));
}

// Abramowitz and Stegun's 7.1.26, which errs by less than 1.5e-7.
Value erf(Value x) {
  const Value t = 1.0 / (magnitude(x) * 0.3275911 + 1.0);
  Value series = t * 1.061405429;
  for (const double coefficient : {-1.453152027, 1.421413741, -0.284496736, 0.254829592})
    series = (series + coefficient) * t;
  return map(ScalarOp::sign, x) * (1.0 - series * map(ScalarOp::exp, -(x * x)));
}

// By repeated squaring.
Value integer_power(Value base, Value exponent) {
  const std::optional<Scalar> known = passes::uniform_value(exponent);
  const double largest = std::abs(known.value_or(Scalar::highest(base.type())).real());
  const Value is_lost = select(less(exponent, 0.0), less(1.0, magnitude(base)), equal(number_like(base, 0), 1.0));
  Value result = number_like(base, 1);
  Value rest = exponent;
  for (int bit = 0; bit <= std::ilogb(largest + 1) && bit < bit_width(base.type()); ++bit) {
    const Value half = rest / 2.0;
    result = select(equal(half * 2.0, rest), result, result * base);
    base = base * base;
    rest = half;
  }
  return select(is_lost, 0.0, result);
}

// On the unsigned type of the same width. To the right, a negative number is the complement of one that is not.
Value signed_shift(ScalarOp op, Value x, Value count, DataType as_unsigned) {
  const auto shifted = [&](Value bits) {
    return cast(map(op, {cast(bits, as_unsigned), cast(count, as_unsigned)}), x.type());
  };
  return op == ScalarOp::shift_left ? shifted(x) : select(less(x, 0.0), complement(shifted(complement(x))), shifted(x));
}

// Identities that need no wider type: a != b is !(a == b), and the min of bools is their and.
Value by_identity(ScalarOp op, const Arguments& x) {
  const bool is_truth = x.back().type() == boolean;
  if (op == ScalarOp::not_equal) return complement(equal(x[0], x[1]));
  if (op == ScalarOp::abs && unsigned_types.contains(x[0].type())) return x[0];
  if (op == ScalarOp::select && x[1].type() == uint64)
    return cast(select(x[0], cast(x[1], int64), cast(x[2], int64)), uint64);
  if (is_truth && op == ScalarOp::min) return map(ScalarOp::bit_and, {x[0], x[1]});
  if (is_truth && op == ScalarOp::max) return map(ScalarOp::bit_or, {x[0], x[1]});
  if (is_truth && op == ScalarOp::bit_xor) return complement(equal(x[0], x[1]));
  return {};
}

Value by_formula(ScalarOp op, const Arguments& x, const Target& target) {
  const DataType type = x.back().type();
  switch (op) {
    case ScalarOp::neg:
      return 0.0 - x[0];
    case ScalarOp::abs:
      return max(x[0], -x[0]);
    case ScalarOp::sign:
      return cast(less(0.0, x[0]), type) - cast(less(x[0], 0.0), type);
    case ScalarOp::bit_not:
      return Scalar::from_integer(type, -1) - x[0];
    case ScalarOp::round_even:
      return round_even(x[0]);
    case ScalarOp::expm1:
      return expm1(x[0]);
    case ScalarOp::log1p:
      return log1p(x[0]);
    case ScalarOp::tan:
      return map(ScalarOp::sin, x[0]) / map(ScalarOp::cos, x[0]);
    case ScalarOp::erf:
      return erf(x[0]);
    case ScalarOp::gelu:
      return x[0] * (map(ScalarOp::erf, x[0] * (1 / std::numbers::sqrt2)) + 1.0) * 0.5;
    case ScalarOp::rem:
      return is_float(type) ? Value() : select(equal(x[1], 0.0), 0.0, x[0] - x[0] / x[1] * x[1]);
    case ScalarOp::pow:
      return is_float(type) ? Value() : integer_power(x[0], x[1]);
    case ScalarOp::shift_left:
    case ScalarOp::shift_right: {
      const DataType as_unsigned = type == int64 ? uint64 : uint32;
      return is_signed_integer(type) && target.has(op, as_unsigned) ? signed_shift(op, x[0], x[1], as_unsigned)
                                                                    : Value();
    }
    default:
      return {};
  }
}

// The cases on which formats differ

Value saturating_cast(Value x, DataType type) {
  if (is_narrow_float(x.type())) return cast(cast(x, float32), type);
  const Scalar highest = Scalar::highest(type);
  // The highest value of a wide type rounds up to a float that the type cannot hold.
  const bool rounds_up = bit_width(type) > (x.type() == float32 ? 24 : 53);
  const double limit = highest.cast(x.type()).real();
  const double below =
      x.type() == float32 ? std::nextafter(static_cast<float>(limit), 0.0F) : std::nextafter(limit, 0.0);
  const Value bounded = min(max(select(equal(x, x), x, 0.0), Scalar::lowest(type)), rounds_up ? below : limit);
  const Value inside = pointwise(ScalarOp::cast, type, {&bounded, 1});
  return rounds_up ? select(less(below, x), highest, inside) : inside;
}

Value legalize_cast(Value x, DataType type) {
  if (x.type() == type) return x;
  // cast(cast(a < b, uint8), T) -> cast(a < b, T). That is common, since WebNN's comparisons give uint8.
  if (scalar_op_of(x.node()) == ScalarOp::cast && x.operand(0).type() == boolean)
    return legalize_cast(x.operand(0), type);
  if (type == boolean) return map(ScalarOp::not_equal, {x, 0.0});
  return is_float(x.type()) && !is_float(type) ? saturating_cast(x, type) : pointwise(ScalarOp::cast, type, {&x, 1});
}

// An operation that the format has, kept from the arguments on which formats differ: a divisor of 0 or -1, or a long
// shift.
Value guarded(ScalarOp op, DataType type, const Arguments& x) {
  const auto with = [&](Value second) { return pointwise(op, type, Arguments{x[0], second}); };
  const std::optional<Scalar> known = passes::uniform_value(x.back());
  if ((op == ScalarOp::div || op == ScalarOp::rem) && !is_float(type) &&
      !(known && known->real() != 0 && known->real() != -1)) {
    const Value is_zero = equal(x[1], 0.0);
    const Value divisor = select(is_zero, 1.0, x[1]);
    if (!is_signed_integer(type)) return select(is_zero, 0.0, with(divisor));
    // A processor also traps when the lowest number is divided by -1.
    const Value negates = equal(x[1], -1.0);
    // The sign is a factor, since TOSA forbids negating the lowest number even where that result is not chosen.
    const Value sign = select(is_zero, 0.0, select(negates, -1.0, Scalar::from_integer(type, 1)));
    return with(select(negates, 1.0, divisor)) * sign;
  }
  const double last = bit_width(type) - 1;
  if ((op == ScalarOp::shift_left || op == ScalarOp::shift_right) &&
      !(known && known->real() >= 0 && known->real() <= last)) {
    const Value fits = equal(min(max(x[1], 0.0), last), x[1]);
    const Value shifted = with(select(fits, x[1], last));
    return op == ScalarOp::shift_right && is_signed_integer(type) ? shifted : select(fits, shifted, 0.0);
  }
  return pointwise(op, type, x);
}

Value legalize(ScalarOp op, DataType type, const Arguments& x, const Target& target) {
  if (op == ScalarOp::cast) return legalize_cast(x[0], type);
  const DataType from = x.back().type();
  if (const Value result = target.legalize_scalar_op != nullptr ? target.legalize_scalar_op(op, x) : Value())
    return result;
  if (target.has(op, from)) return guarded(op, type, x);
  if (const Value result = by_identity(op, x)) return result;
  const std::optional<DataType> wider = wider_type(from);
  // A formula is better worked in 32 bits than in 64.
  if (wider && (bit_width(from) < 32 || target.has(op, *wider))) {
    std::vector<MapOperand> widened;
    for (const Value argument : x) {
      widened.emplace_back(op == ScalarOp::select && widened.empty() ? argument : cast(argument, *wider));
    }
    return cast(map(op, widened), type);
  }
  const Value result = by_formula(op, x, target);
  return result ? result : pointwise(op, type, x);
}

Value positions(ir::Graph& graph, const Shape& shape, int axis) {
  const ir::Dim count = shape[axis];
  Shape compact(shape.size(), 1);
  compact[axis] = count;
  if (!count.is_static()) return reshape(add_basic(graph, Range{}, {int64, {count}}), std::move(compact));
  check_limit(&Limits::folded_bytes, count.force() * sizeof(int64_t));
  Memory memory(count.force() * sizeof(int64_t));
  for (int64_t index = 0; index < count.force(); ++index) memory.as<int64_t>()[index] = index;
  return reshape(literal(graph, {{int64, {count.force()}}, std::move(memory)}), std::move(compact));
}

}  // namespace

Value scalar_literal(ir::Graph& graph, Scalar number) {
  // A literal has no 4-bit type.
  const DataType type = bit_width(number.type()) == 4 ? int8 : number.type();
  const Value stored = literal(graph, Constant::scalar(number.cast(type)));
  return type == number.type() ? stored : pointwise(ScalarOp::cast, number.type(), {&stored, 1});
}

Value pointwise(ScalarOp op, DataType type, ir::Operands arguments) {
  ir::Graph& graph = arguments[0].graph();
  Shape whole;
  for (const Value argument : arguments) whole = *broadcast_shapes(whole, argument.shape());
  Shape compact;
  Arguments operands;
  for (const Value argument : arguments) {
    const std::optional<Scalar> number = passes::uniform_value(argument);
    const bool is_scalar_literal = argument.rank() == 0 && argument.as<ir::Literal>() != nullptr;
    operands.push_back(is_scalar_literal || argument.rank() == 0 ? argument : unstretched(broadcast(argument, whole)));
    if (number && !is_scalar_literal) operands.back() = scalar_literal(graph, *number);
    compact = *broadcast_shapes(compact, operands.back().shape());
  }
  return broadcast(add_basic(graph, Pointwise{op}, {type, compact}, std::move(operands)), whole);
}

Value legalize_map(Value value, const Target& target) {
  const auto* map = value.as<ir::Map>();
  if (map == nullptr) return {};
  ir::Graph& graph = value.graph();
  std::vector<Value> results;
  for (const ir::Instruction& step : map->expression.instructions()) {
    Arguments arguments;
    for (const int read : step.reads()) arguments.push_back(results[read]);
    if (step.op == ScalarOp::operand) {
      results.push_back(value.operand(step.arguments[0]));
    } else if (step.op == ScalarOp::index) {
      results.push_back(positions(graph, map->shape, step.arguments[0]));
    } else if (step.op == ScalarOp::size) {
      results.push_back(step.size.is_static() ? scalar_literal(graph, Scalar::from_integer(int64, step.size.force()))
                                              : add_basic(graph, Size{step.size}, {int64}));
    } else if (step.op == ScalarOp::literal) {
      results.push_back(scalar_literal(graph, step.literal));
    } else {
      results.push_back(legalize(step.op, step.type, arguments, target));
    }
  }
  return broadcast(results.back(), map->shape);
}

}  // namespace weft::exporter
