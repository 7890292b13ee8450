#include "ops/quantized.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/activation.h"
#include "ops/check.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/fixed_point.h"
#include "ops/lowering.h"
#include "ops/matrix.h"
#include "ops/reduction.h"
#include "ops/resampling.h"

namespace weft::ops {
namespace {

// Scales or zero points, with the rank of `x`.
template <class T>
Value parameter_for(Value x, int axis, const std::vector<T>& numbers, DataType type) {
  const auto at = [&](int64_t index) { return Scalar::from_real(type, static_cast<double>(numbers[index])); };
  Shape shape(x.rank(), 1);
  if (numbers.size() > 1) shape[axis] = std::ssize(numbers);
  if (std::ranges::count(numbers, numbers[0]) == std::ssize(numbers)) return fill(x.graph(), at(0), shape);
  return reshape(literal(x.graph(), Constant::generate({type, {std::ssize(numbers)}}, at)), shape);
}

// The formulas of the reference kernels, down to which products of scales are rounded to float32.
class ReferenceKernel {
 public:
  ReferenceKernel(const Quantized& op, Operands operands)
      : op_(op), operands_(operands), a_(op.operand(operands, 0)), b_(op.operand(operands, 1)) {}

  // Nothing if the kernel computes in floats, or from a table that floats fill.
  Value compute() const {
    if (!a_.is_quantized() || op_.result.scales.empty() || (b_.value && !b_.is_quantized())) return {};
    const ir::Operation& operation = op_.operation;
    const std::string_view name = operation.definition().name;
    if (name == "conv2d" || name == "convTranspose2d" || name == "gemm" || name == "matmul") return products();
    if (a_.quantization.scales.size() > 1 || b_.quantization.scales.size() > 1) return {};
    if (name == "add" || name == "sub") return sum(name == "add" ? ScalarOp::add : ScalarOp::sub);
    if (name == "mul") return finish().apply(centred(a_) * centred(b_), a_.scale() * b_.scale() / scale());
    if (name == "identity") return requantize(double{a_.scale()} / scale());
    if (name == "clamp") return requantize(a_.scale() / scale());
    if (name == "prelu") return leaky(centred(a_) * centred(b_), a_.scale() * b_.scale() / scale());
    if (const auto* relu = operation.as<LeakyRelu>(); relu != nullptr && relu->alpha >= 0)
      return leaky(centred(a_), a_.scale() * static_cast<float>(relu->alpha) / scale());
    if (name == "hardSwish" && bit_width(op_.type) == 8) return hard_swish();
    if (name == "reduceMean" || name == "reduceSum") return total(*operation.as<Reduce>());
    if (a_.quantization != op_.result || a_.value.type() != op_.type) return {};
    if (name == "averagePool2d") return limited(ir::apply(IntegerAverage{*operation.as<Pool2d>()}, {a_.value}));
    if (name == "maxPool2d" || name == "resize_image") return limited(ir::apply(operation, {a_.value}));
    return {};
  }

 private:
  float scale() const { return op_.result.scales[0]; }

  Rescale finish(int64_t input_zero = 0) const {
    const auto [low, high] = op_.limits();
    return {op_.type, input_zero, op_.result.zero_points[0], true, low, high};
  }

  Value limited(Value x) const {
    const auto [low, high] = op_.limits();
    if (low > Scalar::lowest(x.type()).integer()) x = max(x, Scalar::from_integer(x.type(), low));
    if (high < Scalar::highest(x.type()).integer()) x = min(x, Scalar::from_integer(x.type(), high));
    return cast(x, op_.type);
  }

  Value requantize(double factor) const {
    if (factor != 1) return finish(a_.zero()).apply(a_.value, factor);
    const int64_t offset = op_.result.zero_points[0] - a_.zero();
    return limited(offset == 0 && a_.value.type() == op_.type ? a_.value
                                                              : cast(a_.value, int32) + static_cast<double>(offset));
  }

  // Sums of int16 need 48 bits, which float64 holds, and then a multiplier of only 16.
  Value products() const {
    const bool is_wide = a_.value.type() == int16;
    const DataType type = is_wide ? float64 : int32;
    std::vector factors{centred(a_, type), centred(b_, type)};
    if (const Value bias = op_.operand(operands_, 2).value) factors.push_back(cast(bias, type));
    const Value sums = cast(ir::apply(op_.operation, std::move(factors)), is_wide ? int64 : int32);
    const std::vector<float>& weights = b_.quantization.scales;
    std::vector<FixedPoint> scales;
    for (const float weight : weights) {
      FixedPoint factor = FixedPoint::of(double{a_.scale()} * weight / scale());
      if (is_wide)
        factor = {static_cast<int32_t>(std::min<int64_t>((factor.multiplier + 0x8000LL) >> 16, 0x7FFF)),
                  factor.shift - 16};
      scales.push_back(factor);
    }
    Rescale rescale = finish();
    rescale.rounds_twice = !is_wide && !op_.operation.as<Gemm>();
    return rescale.apply(sums, scales);
  }

  // Both terms are brought to twice the larger scale, with more bits of fraction.
  Value sum(ScalarOp op) const {
    const double headroom = op_.type == int16 ? 0x1p15 : 0x1p20;
    const double common = 2 * std::max(a_.scale(), b_.scale());
    const auto term = [&](const QuantizedValue& x) {
      const Rescale widen{.input_zero = x.zero(), .rounds_twice = false};
      const double factor = x.scale() / common;
      return factor == 0.5 ? widen.apply(x.value, headroom / 2)
                           : Rescale().apply(widen.apply(x.value, headroom), factor);
    };
    const Value left = term(a_);
    return finish().apply(map(op, {left, term(b_)}), common / (headroom * scale()));
  }

  Value leaky(Value below_zero, double factor) const {
    return select(map(ScalarOp::less, {centred(a_), 0.0}), finish().apply(below_zero, factor),
                  finish(a_.zero()).apply(a_.value, a_.scale() / scale()));
  }

  // x * (clamp(x / 3, -1, 1) + 1) / 2, with 15 bits of fraction throughout.
  Value hard_swish() const {
    const auto times = [](Value x, FixedPoint factor) {
      const auto narrow = static_cast<int32_t>(std::min<int64_t>((factor.multiplier + 0x8000LL) >> 16, 0x7FFF));
      return Rescale{.rounds_twice = false}.apply(x, std::array{FixedPoint{narrow, 15}});
    };
    const auto doubled = [](Value x, int count) { return min(max(x * std::exp2(count), -32768.0), 32767.0); };
    const FixedPoint to_result = FixedPoint::of(a_.scale() / 128 / scale());
    const FixedPoint to_third = FixedPoint::of(a_.scale() / 128 / (3.0F / 32768));
    const int doublings = 31 - to_third.shift;
    if (to_result.shift < 31 || doublings > 16) return {};
    const Value x = centred(a_) * 128.0;
    const Value third = doublings > 0 ? doubled(times(doubled(x, doublings - 1), to_third), 1)
                                      : Rescale().apply(times(x, to_third) * 2.0, std::exp2(doublings - 1));
    const Value gated = map(ScalarOp::shift_right, {third + 32768.0, 1.0}) * times(x, to_result) / 32768.0;
    return finish().apply(gated * 2.0, std::exp2(30 - to_result.shift));
  }

  Value total(Reduce reduce) const {
    FixedPoint factor = FixedPoint::of(double{a_.scale()} / scale());
    if (std::exchange(reduce.kind, Reduction::sum) == Reduction::mean) {
      const Axes axes = reduce.axes.value_or(axis_range(0, a_.value.rank()));
      const int64_t count = std::max<int64_t>(product(sizes_of(a_.value, axes)).force(), 1);
      const int places = std::min({static_cast<int>(std::bit_width<uint64_t>(count)) - 1, 32, 62 - factor.shift});
      factor = {static_cast<int32_t>((int64_t{factor.multiplier} << places) / count), factor.shift + places};
    }
    return finish().apply(ir::apply(reduce, {centred(a_)}), std::array{factor});
  }

  const Quantized& op_;
  Operands operands_;
  QuantizedValue a_;
  QuantizedValue b_;
};

Value real_result(const Quantized& op, Operands operands) {
  std::vector<Value> reals;
  for (size_t position = 0; position < operands.size(); ++position)
    reals.push_back(dequantized(op.operand(operands, position)));
  const bool only_converts = op.operation.definition().name == "identity" || op.operation.as<Clamp>() != nullptr;
  return bounded(only_converts ? reals[0] : ir::apply(op.operation, std::move(reals)), op.bounds);
}

}  // namespace

Value Quantized::apply(const std::vector<QuantizedValue>& operands) const {
  Quantized op = *this;
  op.quantizations.clear();
  std::vector<Value> values;
  for (QuantizedValue operand : operands) {
    const bool is_integer = operand.value && !is_float(operand.value.type());
    if (is_integer && values.size() == 2 && operands[0].is_quantized()) {
      const std::vector<float>& weights = operands[1].quantization.scales;
      operand.quantization = {weights, std::vector<int64_t>(weights.size())};
      for (float& scale : operand.quantization.scales) scale *= operands[0].scale();
    }
    check(!is_integer || operand.is_quantized(), "input {} has no scale, though others have", values.size());
    op.quantizations.push_back(operand.quantization);
    values.push_back(operand.value);
  }
  check(result.scales.size() == (is_float(type) ? 0 : 1), "its result is {}, and must have one scale", type);
  op.shape = real_result(op, values).shape();
  return ir::apply(std::move(op), std::move(values));
}

QuantizedValue Quantized::operand(Operands operands, size_t position) const {
  return position < operands.size() ? QuantizedValue{operands[position], quantizations[position]} : QuantizedValue();
}

std::pair<int64_t, int64_t> Quantized::limits() const {
  const auto steps = [&](float real) {
    return Scalar::from_real(type, double{std::round(real / result.scales[0])} + result.zero_points[0]).integer();
  };
  return {steps(bounds.low), steps(bounds.high)};
}

Value Quantized::in_real_numbers(Operands operands) const {
  const Value real = real_result(*this, operands);
  return is_float(type) ? cast(real, type) : quantized(real, result, type);
}

std::vector<Value> Quantized::lower(Operands operands) const {
  if (const Value exact = ReferenceKernel(*this, operands).compute()) return {exact};
  const Value real = real_result(*this, operands);
  if (is_float(type)) return {cast(real, type)};
  const Value steps = rounded_away(min(max(real / result.scales[0], -0x1p30), 0x1p30));
  return {saturated(steps + static_cast<double>(result.zero_points[0]), type)};
}

void Quantized::add_to(ir::Key& key) const {
  key.add(operation, type, result.scales, result.zero_points, bounds.low, bounds.high);
  for (const auto& [scales, zero_points, axis] : quantizations) key.add(scales, zero_points, axis);
}

constinit const ir::Definition Quantized::definition = define_internal<Quantized>("quantized");

Value dequantized(const QuantizedValue& x) {
  if (!x.value || !x.is_quantized()) return x.value;
  check(x.quantization.scales.size() == 1 || x.quantization.axis < x.value.rank(),
        "a scalar cannot have several scales");
  const auto& [scales, zero_points, axis] = x.quantization;
  return ir::apply(DequantizeLinear{}, {x.value, parameter_for(x.value, axis, scales, float32),
                                        parameter_for(x.value, axis, zero_points, x.value.type())});
}

Value quantized(Value real, const Quantization& quantization, DataType type) {
  const auto& [scales, zero_points, axis] = quantization;
  return ir::apply(QuantizeLinear{},
                   {real, parameter_for(real, axis, scales, float32), parameter_for(real, axis, zero_points, type)});
}

Value centred(const QuantizedValue& x, DataType type) {
  const auto& [scales, zero_points, axis] = x.quantization;
  const Value wide = cast(x.value, type);
  if (std::ranges::count(zero_points, x.zero()) < std::ssize(zero_points))
    return wide - cast(parameter_for(x.value, axis, zero_points, x.value.type()), type);
  return x.zero() != 0 ? wide - static_cast<double>(x.zero()) : wide;
}

Value bounded(Value real, Bounds bounds) {
  if (bounds == Bounds()) return real;
  const auto bound = [&](float limit) {
    return std::isinf(limit) ? std::nullopt : std::optional(Scalar::from_real(real.type(), limit));
  };
  return ir::apply(Clamp{bound(bounds.low), bound(bounds.high)}, {real});
}

// Adding a whole half would take the float just below it to 1.
Value rounded_away(Value real) {
  const Scalar half = Scalar::from_real(float32, std::nextafter(0.5F, 0.0F));
  return cast(real + select(map(ScalarOp::less, {real, 0.0}), -half.real(), half), int32);
}

}  // namespace weft::ops
