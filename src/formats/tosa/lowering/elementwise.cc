// The operators that work on each element alone. RESCALE is one: it multiplies integers by a fraction in fixed point.
#include "ops/elementwise.h"

#include "formats/tosa/lowering/lowering.h"
#include "ops/activation.h"
#include "ops/indexing.h"

namespace weft::tosa {
namespace {

// The WebNN operator that means the same, if there is one.
std::string_view twin_of(Op op) {
  // clang-format off
  switch (op) {
    case Op::ABS: return "abs";
    case Op::ADD: return "add";
    case Op::CEIL: return "ceil";
    case Op::COS: return "cos";
    case Op::EQUAL: return "equal";
    case Op::ERF: return "erf";
    case Op::EXP: return "exp";
    case Op::FLOOR: return "floor";
    case Op::GREATER: return "greater";
    case Op::GREATER_EQUAL: return "greaterOrEqual";
    case Op::INTDIV: return "div";
    case Op::LOG: return "log";
    case Op::LOGICAL_AND: return "logicalAnd";
    case Op::LOGICAL_NOT: return "logicalNot";
    case Op::LOGICAL_OR: return "logicalOr";
    case Op::LOGICAL_XOR: return "logicalXor";
    case Op::POW: return "pow";
    case Op::RECIPROCAL: return "reciprocal";
    case Op::SELECT: return "where";
    case Op::SIGMOID: return "sigmoid";
    case Op::SIN: return "sin";
    case Op::SUB: return "sub";
    case Op::TANH: return "tanh";
    default: return {};
  }
  // clang-format on
}

Value apply_named(std::string_view name, std::vector<Value> operands) {
  return ir::apply(ops::elementwise(name), std::move(operands));
}

Value shift_right(ir::MapOperand a, ir::MapOperand count) { return map(ScalarOp::shift_right, {a, count}); }

Value clamp(const Site& site) {
  const auto& bounds = site.call.as<kind::Clamp>();
  const Scalar low = Scalar::from_real(site.result_type(), bounds.min_val);
  const Value clamped = ir::apply(ops::Clamp{low, Scalar::from_real(site.result_type(), bounds.max_val)}, {site[0]});
  return site.ignores_nans() ? select(is_nan(site[0]), low, clamped) : clamped;
}

Value extreme(const Site& site, std::string_view name) {
  const Value either = apply_named(name, site.values);
  return site.ignores_nans() ? select(is_nan(site[0]), site[1], select(is_nan(site[1]), site[0], either)) : either;
}

// Rounding adds the last bit that was shifted out, since adding half beforehand could overflow.
Value arithmetic_shift(const Site& site) {
  const Value shifted = shift_right(site[0], site[1]);
  if (!site.call.as<kind::ArithmeticRightShift>().round) return shifted;
  const Value last_bit = map(ScalarOp::bit_and, {shift_right(site[0], site[1] - 1.0), 1.0});
  return shifted + select(map(ScalarOp::less, {0.0, site[1]}), last_bit, 0.0);
}

Value logical_shift(const Site& site) {
  const DataType bits = unsigned_like(site.result_type());
  return cast(shift_right(cast(site[0], bits), cast(site[1], bits)), site.result_type());
}

Value multiply(const Site& site) {
  const ir::MapOperand shift = site.number(2, int64);
  if (site[0].type() != int32 || is_zero(shift)) {
    return apply_named("mul", {cast(site[0], site.result_type()), cast(site[1], site.result_type())});
  }
  const Value half = map(ScalarOp::shift_left, {1.0, cast(reshape(site[2], {}), int64) - 1.0});
  return cast(shift_right(cast(site[0], int64) * cast(site[1], int64) + half, shift), int32);
}

// An int16 table has an entry for every 128th input, and is interpolated with seven bits of fraction.
Value look_up(const Site& site) {
  const Value x = cast(site[0], int32);
  const auto entry = [&](Value index) { return cast(ir::apply(ops::Gather{}, {site[1], index}), site.result_type()); };
  if (site[0].type() == int8) return entry(x + 128.0);
  const Value index = shift_right(x + 32768.0, 7.0);
  const Value base = entry(index);
  return base * 128.0 + (entry(index + 1.0) - base) * map(ScalarOp::bit_and, {x, 127.0});
}

Value negate(const Site& site) {
  if (is_float(site.result_type())) return apply_named("neg", {site[0]});
  return saturated(site.number(2, int32) - site.centred(0, 1, int32), site.result_type());
}

Value convert(const Site& site) {
  const bool rounds = is_float(site[0].type()) && !is_float(site.result_type());
  return cast(rounds ? map(ScalarOp::round_even, widened(site[0])) : site[0], site.result_type());
}

Scalar wide(int64_t value) { return Scalar::from_integer(int64, value); }

// What is added before the shift: half of the last place.
ir::MapOperand half_of(const ir::MapOperand& shift) {
  if (shift.value()) return map(ScalarOp::shift_left, {1.0, shift.value() - 1.0});
  const int64_t places = shift.number().integer();
  return wide(places >= 1 && places <= 63 ? int64_t{1} << (places - 1) : 0);
}

// The same with what DOUBLE_ROUND adds besides, away from zero, for a value of that sign.
ir::MapOperand nudged_half_of(const ir::MapOperand& shift, int64_t sign) {
  const int64_t nudge = sign * (int64_t{1} << 30);
  if (shift.value()) return half_of(shift) + select(map(ScalarOp::less, {31.0, shift}), wide(nudge), wide(0));
  return wide(half_of(shift).number().integer() + (shift.number().integer() > 31 ? nudge : 0));
}

}  // namespace

Value lower_elementwise(const Site& site) {
  // clang-format off
  switch (site.call.op) {
    case Op::ARITHMETIC_RIGHT_SHIFT: return arithmetic_shift(site);
    case Op::BITWISE_AND: return map(ScalarOp::bit_and, {site[0], site[1]});
    case Op::BITWISE_NOT: return map(ScalarOp::bit_not, site[0]);
    case Op::BITWISE_OR: return map(ScalarOp::bit_or, {site[0], site[1]});
    case Op::BITWISE_XOR: return map(ScalarOp::bit_xor, {site[0], site[1]});
    case Op::CAST: return convert(site);
    case Op::CLAMP: return clamp(site);
    case Op::CLZ: return cast(32.0 - bit_length(cast(site[0], uint32)), int32);
    case Op::IDENTITY: return site[0];
    case Op::LOGICAL_LEFT_SHIFT: return map(ScalarOp::shift_left, {site[0], site[1]});
    case Op::LOGICAL_RIGHT_SHIFT: return logical_shift(site);
    case Op::MAXIMUM: return extreme(site, "max");
    case Op::MINIMUM: return extreme(site, "min");
    case Op::MUL: return multiply(site);
    case Op::NEGATE: return negate(site);
    case Op::RSQRT: return cast(1.0 / map(ScalarOp::sqrt, widened(site[0])), site.result_type());
    case Op::TABLE: return look_up(site);
    default: return cast(apply_named(twin_of(site.call.op), site.values), site.result_type());
  }
  // clang-format on
}

Value scaled(Value x, const Scaling& scaling) {
  ir::Expression formula;
  std::vector<Value> tensors;
  const auto leaf = [&](const ir::MapOperand& operand) {
    if (!operand.value()) return formula.literal(operand.number().cast(int64));
    tensors.push_back(broadcast(operand.value(), x.shape()));
    return formula.operand(static_cast<int>(tensors.size()) - 1, operand.value().type());
  };
  const auto with = [&](ScalarOp op, int value, const ir::MapOperand& operand) {
    return formula.apply(op, value, leaf(operand));
  };

  int centred = formula.cast(leaf(x), int64);
  if (!is_zero(scaling.input_zero)) centred = with(ScalarOp::sub, centred, scaling.input_zero);
  int value = with(ScalarOp::mul, centred, scaling.multiplier);
  if (scaling.rounds_twice) {
    const int is_negative = with(ScalarOp::less, centred, wide(0));
    const int down = leaf(nudged_half_of(scaling.shift, -1));
    const int up = leaf(nudged_half_of(scaling.shift, 1));
    value = formula.apply(ScalarOp::add, value, formula.apply(ScalarOp::select, is_negative, down, up));
  } else {
    value = with(ScalarOp::add, value, half_of(scaling.shift));
  }
  value = with(ScalarOp::shift_right, value, scaling.shift);
  if (!is_zero(scaling.output_zero)) value = with(ScalarOp::add, value, scaling.output_zero);
  value = with(ScalarOp::max, value, Scalar::lowest(scaling.result_type));
  value = with(ScalarOp::min, value, Scalar::highest(scaling.result_type));
  formula.cast(value, scaling.result_type);
  return ir::apply(ir::Map{std::move(formula), x.shape()}, std::move(tensors));
}

// INEXACT_ROUND admits what SINGLE_ROUND gives.
Value lower_rescale(const Site& site) {
  const auto& rescale = site.call.as<kind::Rescale>();
  const auto factor = [&](size_t position) {
    return rescale.per_channel ? ir::MapOperand(cast(site[position], int64)) : site.number(position, int64);
  };
  const Value input = rescale.input_unsigned ? cast(site[0], unsigned_like(site[0].type())) : site[0];
  const Scaling scaling{factor(1),
                        factor(2),
                        site.number(3, int64, rescale.input_unsigned),
                        site.number(4, int64, rescale.output_unsigned),
                        rescale.output_unsigned ? unsigned_like(site.result_type()) : site.result_type(),
                        rescale.rounding_mode == RoundingMode::double_round};
  return cast(scaled(input, scaling), site.result_type());
}

}  // namespace weft::tosa
