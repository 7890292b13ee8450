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

using ops::apply_named;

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
  if (site[0].type() == int8) return ir::apply(ops::LookUp{}, site.values);
  const Value x = cast(site[0], int32);
  const auto entry = [&](Value index) { return cast(ir::apply(ops::Gather{}, {site[1], index}), site.result_type()); };
  const Value index = shift_right(x + 32768.0, 7.0);
  const Value base = entry(index);
  return base * 128.0 + (entry(index + 1.0) - base) * map(ScalarOp::bit_and, {x, 127.0});
}

Value negate(const Site& site) {
  if (is_float(site.result_type())) return apply_named("neg", {site[0]});
  return ops::saturated(site.number(2, int32) - site.centred(0, 1, int32), site.result_type());
}

Value convert(const Site& site) {
  const bool rounds = is_float(site[0].type()) && !is_float(site.result_type());
  return cast(rounds ? map(ScalarOp::round_even, widened(site[0])) : site[0], site.result_type());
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
    case Op::CLZ: return cast(32.0 - ops::bit_length(cast(site[0], uint32)), int32);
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

// INEXACT_ROUND admits what SINGLE_ROUND gives.
Value lower_rescale(const Site& site) {
  const auto& rescale = site.call.as<kind::Rescale>();
  const auto factor = [&](size_t position) {
    return cast(rescale.per_channel ? site[position] : reshape(site[position], {}), int32);
  };
  const auto compute = [&](Value x, int64_t input_zero, int64_t output_zero, DataType type) {
    return ir::apply(ops::Rescale{type, input_zero, output_zero, rescale.rounding_mode == RoundingMode::double_round},
                     {x, factor(1), factor(2)});
  };
  const Value input = rescale.input_unsigned ? cast(site[0], unsigned_like(site[0].type())) : site[0];
  const Value result =
      with_zero_points(input, site.number(3, input.type() == int64 ? int64 : int32, rescale.input_unsigned),
                       site.number(4, int64, rescale.output_unsigned),
                       rescale.output_unsigned ? unsigned_like(site.result_type()) : site.result_type(), compute);
  return cast(result, site.result_type());
}

}  // namespace weft::tosa
