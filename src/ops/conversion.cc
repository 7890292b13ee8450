#include "ops/conversion.h"

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

void check_blocks(const Argument& input, const Argument& scale, const Argument& zero_point) {
  check(scale.rank() == input.rank(), "{} must have the rank of {}", scale, input);
  check_shape(zero_point, scale.shape());
  for (int axis = 0; axis < input.rank(); ++axis) {
    const Dim blocks = scale.size(axis);
    check(blocks == input.size(axis) || (blocks > 0 && input.size(axis) % max(blocks, 1) == 0),
          "{} does not divide {} into equal blocks along axis {}", scale, input, axis);
  }
}

// The input with each axis that has blocks split in two, so that the parameters broadcast to it.
class Blocks {
 public:
  Blocks(Value input, Value scale) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Dim count = scale.size(axis);
      const bool splits = !same(count, 1) && !same(count, input.size(axis));
      axes_.push_back(static_cast<int>(shape_.size()));
      if (splits) shape_.push_back(count);
      shape_.push_back(splits ? input.size(axis) / max(count, 1) : input.size(axis));
    }
  }

  Value split(Value input) const { return reshape(input, shape_); }
  Value stretch(Value parameter) const { return broadcast(parameter, shape_, axes_); }

 private:
  Shape shape_;
  Axes axes_;
};

// A type in which sums and differences of quantised values are exact.
DataType exact_type(DataType quantized, DataType real) { return bit_width(quantized) > 16 ? float64 : real; }

}  // namespace

Value Cast::lower(Value input) const { return cast(input, data_type); }

TensorType QuantizeLinear::infer(Argument input, Argument scale, Argument zero_point) const {
  check_blocks(input, scale, zero_point);
  return {zero_point.type(), input.shape()};
}

Value QuantizeLinear::lower(Value input, Value scale, Value zero_point) const {
  const Blocks blocks(input, scale);
  const DataType exact = exact_type(zero_point.type(), input.type());
  const Value steps = map(ScalarOp::round_even, blocks.split(input) / blocks.stretch(scale));
  return reshape(cast(cast(steps, exact) + blocks.stretch(cast(zero_point, exact)), zero_point.type()), input.shape());
}

TensorType DequantizeLinear::infer(Argument input, Argument scale, Argument zero_point) const {
  check_blocks(input, scale, zero_point);
  return {scale.type(), input.shape()};
}

Value DequantizeLinear::lower(Value input, Value scale, Value zero_point) const {
  const Blocks blocks(input, scale);
  // More devices have int64 than float64.
  const DataType exact = bit_width(input.type()) == 32 ? int64 : exact_type(input.type(), scale.type());
  const Value steps = cast(blocks.split(input), exact) - blocks.stretch(cast(zero_point, exact));
  return reshape(cast(steps, scale.type()) * blocks.stretch(scale), input.shape());
}

std::vector<TensorType> Requantize::infer(Operands operands) {
  for (const Value parameter : operands.subspan(1))
    check_stretches({parameter, "the scale or zero point"}, operands[0].shape());
  return {{operands[4].type(), operands[0].shape()}};
}

std::vector<Value> Requantize::lower(Operands operands) {
  const Value steps = map(ScalarOp::round_even, cast(operands[0], float32) * (operands[1] * operands[2] / operands[3]));
  return {cast(steps + cast(operands[4], float32), operands[4].type())};
}

std::vector<Value> DynamicQuantize::lower(Operands operands) {
  const Value x = operands[0];
  const Axes all = axis_range(0, x.rank());
  const Value low = min(reduce(Combiner::min, x, all), 0.0);
  const Value range = max(reduce(Combiner::max, x, all), 0.0) - low;
  const Value scale = select(map(ScalarOp::equal, {range, 0.0}), 1.0, range / 255.0);
  const Value zero_point = cast(map(ScalarOp::round_even, -low / scale), uint8);
  const Shape single(x.rank(), 1);
  return {ir::apply(QuantizeLinear{}, {x, reshape(scale, single), reshape(zero_point, single)}), scale, zero_point};
}

constinit const ir::Definition Requantize::definition = define_internal<Requantize>("requantize");
constinit const ir::Definition DynamicQuantize::definition = define_internal<DynamicQuantize>("dynamic_quantize");
constinit const Definition Cast::definition = define<Cast>();
constinit const Definition QuantizeLinear::definition = define<QuantizeLinear>();
constinit const Definition DequantizeLinear::definition = define<DequantizeLinear>();

Family conversion_family() { return {&Cast::definition, &QuantizeLinear::definition, &DequantizeLinear::definition}; }

}  // namespace weft::ops
