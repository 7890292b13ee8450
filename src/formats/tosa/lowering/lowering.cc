#include "formats/tosa/lowering/lowering.h"

#include <limits>

namespace weft::tosa {

ir::MapOperand Site::number(size_t position, DataType type, bool is_unsigned) const {
  const DataType stored = is_unsigned ? unsigned_like(values[position].type()) : values[position].type();
  if (call.input(position).is_constant()) return call.input(position).element().cast(stored).cast(type);
  return cast(cast(reshape(values[position], {}), stored), type);
}

Value Site::centred(size_t position, size_t zero_point, DataType type) const {
  const Value wide = cast(values[position], type);
  if (call.input(position).type != DType::int8) return wide;
  const ir::MapOperand zero = number(zero_point, type);
  return is_zero(zero) ? wide : wide - zero;
}

bool is_zero(const ir::MapOperand& operand) { return !operand.value() && operand.number().real() == 0; }

DataType unsigned_like(DataType type) {
  if (type == int8) return uint8;
  return type == int16 ? uint16 : uint32;
}

Value is_nan(Value x) { return map(ScalarOp::not_equal, {x, x}); }

Value saturated(Value x, DataType type) {
  return x.type() == type ? x : cast(min(max(x, Scalar::lowest(type)), Scalar::highest(type)), type);
}

// A binary search: each step drops the low half of what is left, if the high half has a bit set.
Value bit_length(Value x) {
  Value length;
  for (int bits = bit_width(x.type()) / 2; bits > 0; bits /= 2) {
    const Scalar half = Scalar::from_integer(x.type(), bits);
    const Value is_long = map(ScalarOp::not_equal, {map(ScalarOp::shift_right, {x, half}), 0.0});
    const Value dropped = cast(is_long, x.type()) * half;
    x = map(ScalarOp::shift_right, {x, dropped});
    length = length ? length + dropped : dropped;
  }
  return length + x;
}

Value ignoring_nans(Value x, Combiner combiner, const std::function<Value(Combiner, Value)>& combine) {
  const Value wide = widened(x);
  const Value numbers = combine(combiner, select(is_nan(wide), identity(combiner, float32), wide));
  const Value has_number = combine(Combiner::max, cast(map(ScalarOp::equal, {wide, wide}), float32));
  return cast(select(map(ScalarOp::less, {0.0, has_number}), numbers, std::numeric_limits<double>::quiet_NaN()),
              x.type());
}

}  // namespace weft::tosa
