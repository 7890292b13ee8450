// Multiplying integers by a fraction in fixed point.
#include "formats/tosa/lowering/lowering.h"

namespace weft::tosa {
namespace {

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
