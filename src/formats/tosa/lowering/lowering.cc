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

Value with_zero_points(Value x, const ir::MapOperand& input_zero, const ir::MapOperand& output_zero, DataType type,
                       const std::function<Value(Value, int64_t, int64_t, DataType)>& compute) {
  if (!input_zero.value() && !output_zero.value())
    return compute(x, input_zero.number().integer(), output_zero.number().integer(), type);
  const Value centred = cast(x, x.type() == int64 ? int64 : int32) - input_zero;
  return ops::saturated(cast(compute(centred, 0, 0, int32), int64) + output_zero, type);
}

Value ignoring_nans(Value x, Combiner combiner, const std::function<Value(Combiner, Value)>& combine) {
  const Value wide = widened(x);
  const Value numbers = combine(combiner, select(is_nan(wide), identity(combiner, float32), wide));
  const Value has_number = combine(Combiner::max, cast(map(ScalarOp::equal, {wide, wide}), float32));
  return cast(select(map(ScalarOp::less, {0.0, has_number}), numbers, std::numeric_limits<double>::quiet_NaN()),
              x.type());
}

}  // namespace weft::tosa
