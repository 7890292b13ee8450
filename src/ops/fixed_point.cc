#include "ops/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "ops/check.h"
#include "ops/indexing.h"
#include "ops/lowering.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

// Of the scaled value, before the zero point is added.
std::pair<int64_t, int64_t> bounds_of(const Rescale& op) {
  const auto within = [&](int64_t bound) {
    return std::clamp(bound, Scalar::lowest(op.type).integer(), Scalar::highest(op.type).integer()) - op.output_zero;
  };
  return {within(op.low), within(op.high)};
}

Value offset_by(Value x, int64_t amount) { return amount != 0 ? x + Scalar::from_integer(x.type(), amount) : x; }

Value finish_rescale(const Rescale& op, Value scaled) {
  const auto [low, high] = bounds_of(op);
  if (low > Scalar::lowest(scaled.type()).integer()) scaled = max(scaled, Scalar::from_integer(scaled.type(), low));
  if (high < Scalar::highest(scaled.type()).integer()) scaled = min(scaled, Scalar::from_integer(scaled.type(), high));
  return cast(offset_by(scaled, op.output_zero), op.type);
}

Value window_sums(Value image, const Window& window, const Shape& result) {
  ir::Reduce sums{Combiner::sum, ir::Loops{result, 4}, ir::identity_map(4)};
  for (const int axis : {1, 2}) {
    sums.map[axis] = window[axis - 1].index(axis, sums.loops.count());
    sums.loops.sizes.push_back(window[axis - 1].size);
  }
  return ir::apply(std::move(sums), {padded(image, {1, 2}, window, Scalar::from_integer(image.type(), 0))});
}

}  // namespace

FixedPoint FixedPoint::of(double real) {
  check(real >= 0, "its scales give the factor {}", real);
  real = std::min(real, 0x1p28);  // Whatever is not 0 then saturates any quantised type.
  int exponent = 0;
  auto multiplier = std::llround(std::frexp(real, &exponent) * 0x1p31);
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++exponent;
  }
  return exponent < -31 ? FixedPoint() : FixedPoint{static_cast<int32_t>(multiplier), 31 - exponent};
}

double FixedPoint::real() const { return std::ldexp(multiplier, -shift); }

Value Rescale::apply(Value x, std::span<const FixedPoint> factors) const {
  const auto column = [&](int32_t FixedPoint::* part) {
    const auto at = [&](int64_t index) { return Scalar::from_integer(int32, factors[index].*part); };
    const OperandDescriptor descriptor{int32, std::vector<int64_t>(factors.size() > 1 ? 1 : 0, std::ssize(factors))};
    return literal(x.graph(), Constant::generate(descriptor, at));
  };
  return ir::apply(*this, {x, column(&FixedPoint::multiplier), column(&FixedPoint::shift)});
}

std::vector<TensorType> Rescale::infer(Operands operands) const {
  for (const Value factor : operands.subspan(1)) check_stretches({factor, "the scales"}, operands[0].shape());
  return {{type, operands[0].shape()}};
}

std::vector<Value> Rescale::lower(Operands operands) const {
  const auto wide = [](int64_t number) { return Scalar::from_integer(int64, number); };
  const Value shift = min(max(cast(operands[2], int64), 1.0), 62.0);
  const Value product = offset_by(cast(operands[0], int64), -input_zero) * cast(operands[1], int64);
  Value half = map(ScalarOp::shift_left, {1.0, shift - 1.0});
  if (rounds_twice) {
    const Value nudge = select(map(ScalarOp::less, {31.0, shift}), wide(1 << 30), wide(0));
    half = select(map(ScalarOp::less, {product, 0.0}), half - nudge, half + nudge);
  }
  return {finish_rescale(*this, map(ScalarOp::shift_right, {product + half, shift}))};
}

Value Rescale::lower_to_scale(Operands operands) const {
  const int bits = bit_width(operands[0].type());
  if (bits > 16 && (operands[0].type() != int32 || input_zero != 0)) return {};
  if (bit_width(type) > 16 && (type != int32 || output_zero != 0)) return {};
  const Value x = offset_by(cast(operands[0], int32), -input_zero);
  return finish_rescale(*this,
                        map(rounds_twice ? ScalarOp::scale_twice : ScalarOp::scale, {x, operands[1], operands[2]}));
}

std::vector<TensorType> IntegerAverage::infer(Operands operands) const {
  return {{operands[0].type(), pooling.infer({operands[0], "input"})}};
}

// The division is a multiplication by (2^30 + 1) / n, with n the number of cells that lie inside the image.
std::vector<Value> IntegerAverage::lower(Operands operands) const {
  const Value x = operands[0];
  const Shape shape = infer(operands)[0].shape;
  const Window window = make_window(pooling.window_dimensions.value_or(sizes_of(x, {1, 2})), pooling.padding,
                                    pooling.strides, pooling.dilations);
  const Value ones = fill(x.graph(), Scalar::from_integer(int32, 1), {1, x.size(1), x.size(2), 1});
  const Value cells = has_padding(window) ? window_sums(ones, window, {1, shape[1], shape[2], 1})
                                          : cast(size_value(x.graph(), window[0].size * window[1].size), int32);
  const Value places = bit_length(cells - 1.0);
  const Value multipliers = map(ScalarOp::shift_left, {0x1p30 + 1, cast(places, int64)}) / cast(cells, int64);
  return {ir::apply(
      Rescale{.type = x.type(), .output_zero = output_zero, .rounds_twice = false},
      {window_sums(offset_by(cast(x, int32), -input_zero), window, shape), cast(multipliers, int32), places + 30.0})};
}

std::vector<Value> LookUp::lower(Operands operands) {
  return {ir::apply(Gather{}, {operands[1], cast(operands[0], int32) + 128.0})};
}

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

constinit const ir::Definition Rescale::definition = define_internal<Rescale>("rescale");
constinit const ir::Definition IntegerAverage::definition = define_internal<IntegerAverage>("integer_average");
constinit const ir::Definition LookUp::definition = define_internal<LookUp>("look_up");

}  // namespace weft::ops
