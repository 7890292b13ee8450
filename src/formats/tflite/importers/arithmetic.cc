// Element-wise operators, conversions and reductions.
#include <cmath>
#include <numbers>

#include "formats/tflite/importers/importers.h"
#include "ir/range_check.h"
#include "ops/activation.h"
#include "ops/host/elements.h"
#include "ops/reduction.h"

namespace weft::tflite {
namespace {

std::vector<QuantizedValue> operands_of(const Call& call) {
  std::vector<QuantizedValue> all;
  for (int position = 0; position < call.input_count(); ++position) all.push_back(call.operand(position));
  return all;
}

Importer as(ir::Operation operation) {
  return [operation = std::move(operation)](const Call& call) { return call.compute(operation, operands_of(call)); };
}
Importer as(std::string_view name) { return as(ops::elementwise(name)); }

template <class Fields>
Importer with_activation(std::string_view name) {
  return [name](const Call& call) {
    return call.compute(ops::elementwise(name), operands_of(call), call.fields<Fields>().activation);
  };
}

Importer clamping(wire::Activation activation) {
  return [activation](const Call& call) { return call.compute(ops::Clamp{}, {call.operand(0)}, activation); };
}

Value real_input(const Call& call, int position) {
  call.input(position);
  return call.real(position);
}

// A formula in real numbers, of one operand or two.
Importer formula(Value (*function)(Value)) {
  return [function](const Call& call) { return call.stored(function(real_input(call, 0))); };
}
Importer formula(Value (*function)(Value, Value)) {
  return [function](const Call& call) { return call.stored(function(real_input(call, 0), real_input(call, 1))); };
}

Importer comparing(std::string_view name) {
  return
      [name](const Call& call) { return cast(apply_named(name, {real_input(call, 0), real_input(call, 1)}), boolean); };
}

// On the integers as they are stored.
Importer on_bits(ScalarOp op) {
  return [op](const Call& call) {
    const Value a = call.input(0);
    check(integer_types.contains(a.type()) && call.input(1).type() == a.type(),
          "its inputs must be integers of one type");
    ops::check_broadcast({{a, "a"}, {call.input(1), "b"}});
    return map(op, {a, call.input(1)});
  };
}

Value divisor_of(const Call& call) {
  const Value b = real_input(call, 1);
  if (is_float(b.type())) return b;
  return ir::apply(ir::RangeCheck::of_division(call.culprit()), {b, map(ScalarOp::not_equal, {b, 0.0})});
}

Results divide(const Call& call) {
  return call.stored(apply_named("div", {real_input(call, 0), divisor_of(call)}),
                     call.fields<wire::DivFieldsT>().activation);
}

// With the divisor's sign.
Value floor_remainder(Value a, Value b) {
  check(a.type() == b.type() && number_types.contains(a.type()), "its inputs must be numbers of one type");
  ops::check_broadcast({{a, "a"}, {b, "b"}});
  const Value rest = map(ScalarOp::rem, {a, b});
  const Value signs_differ =
      map(ScalarOp::not_equal, {map(ScalarOp::less, {rest, 0.0}), map(ScalarOp::less, {b, 0.0})});
  return select(map(ScalarOp::bit_and, {signs_differ, map(ScalarOp::not_equal, {rest, 0.0})}), rest + b, rest);
}

Results floor_divide(const Call& call) {
  const Value a = real_input(call, 0);
  const Value b = divisor_of(call);
  return call.stored(is_float(a.type()) ? apply_named("floor", {apply_named("div", {a, b})})
                                        : (a - floor_remainder(a, b)) / b);
}

Value squared(Value x) { return apply_named("mul", {x, x}); }

Results gelu(const Call& call) {
  if (!call.fields<wire::GeluFieldsT>().is_approximate) return as("gelu")(call);
  const Value x = real_input(call, 0);
  return call.stored(
      x * 0.5 * (1.0 + apply_named("tanh", {std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (squared(x) * x))})));
}

Results add_all(const Call& call) {
  Value sum = real_input(call, 0);
  for (int position = 1; position < call.input_count(); ++position)
    sum = apply_named("add", {sum, real_input(call, position)});
  return call.stored(sum);
}

Results fake_quantize(const Call& call) {
  const auto fields = call.fields<wire::FakeQuantFieldsT>();
  const auto [low, high, bits] = std::tuple(fields.low, fields.high, fields.bits);
  check(low < high && bits >= 2 && bits <= 16, "it cannot spread {} bits from {} to {}", bits, low, high);
  const auto steps = static_cast<float>((1 << bits) - (fields.is_narrow ? 2 : 1));
  const float scale = (high - low) / steps;
  const float zero = std::clamp(std::round(-low / scale), 0.0F, steps);
  const Value x =
      ops::bounded(cast(real_input(call, 0), float32), {-zero * scale, (steps - zero) * scale}) + zero * scale;
  return call.stored(cast(ops::rounded_away(x * (1 / scale)), float32) * scale - zero * scale);
}

Results choose(const Call& call) {
  Value condition = call.input(0);
  // The first SELECT also takes a vector that chooses along the first axis.
  if (call.op().code == Builtin::SELECT && condition.rank() == 1 && call.input(1).rank() > 1)
    condition = reshape(condition, splice(Shape(call.input(1).rank(), 1), 0, 1, condition.shape()));
  return apply_named("where", {condition, call.input(1), call.input(2)});
}

Results bucketize(const Call& call) {
  Value count = fill(call.graph(), Scalar::from_integer(int32, 0), call.input(0).shape());
  for (const float boundary : call.fields<wire::BucketFieldsT>().boundaries)
    count = count + cast(map(ScalarOp::less_equal, {boundary, cast(call.input(0), float64)}), int32);
  return count;
}

Results bitcast(const Call& call) {
  if (bit_width(call.input(0).type()) != bit_width(call.result_type()))
    fail(ErrorKind::unsupported, "it is supported only between types of one width");
  return ops::host::reinterpret(call.input(0), call.result_type());
}

// An axis may be listed twice.
ops::Reduce reduction_of(const Call& call, ops::Reduction kind) {
  Axes axes = call.input(0).rank() > 0 ? call.axes(1, call.input(0).rank()) : Axes();
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return {kind, axes, call.fields<wire::ReduceFieldsT>().keeps_rank};
}

Importer reducing(ops::Reduction kind) {
  return [kind](const Call& call) {
    if (kind != ops::Reduction::mean || is_float(real_input(call, 0).type()))
      return call.compute(reduction_of(call, kind), {call.operand(0)});
    const ops::Reduce sum = reduction_of(call, ops::Reduction::sum);
    const Value total = ir::apply(sum, {cast(call.input(0), int64)});
    return cast(total / ops::size_like(total, product(ops::sizes_of(call.input(0), *sum.axes))), call.result_type());
  };
}

// The least and the greatest of what is stored, which serve truth values too.
Importer extreme(ops::Reduction kind) {
  return [kind](const Call& call) {
    const Value x = call.input(0);
    return cast(ir::apply(reduction_of(call, kind), {x.type() == boolean ? cast(x, uint8) : x}), x.type());
  };
}

Importer position_of(ops::Extreme kind) {
  return [kind](const Call& call) {
    const Value x = call.input(0);
    return ir::apply(ops::ArgMinMax{kind, resolve_axis(call.size(1).force(), x.rank()), false, call.result_type()},
                     {x.type() == boolean ? cast(x, uint8) : x});
  };
}

Results cumulative_sum(const Call& call) {
  const auto fields = call.fields<wire::CumsumFieldsT>();
  const int axis = resolve_axis(call.size(1).force(), call.input(0).rank());
  return call.compute(ops::CumulativeSum{axis, fields.is_exclusive, fields.is_reversed}, {call.operand(0)});
}

}  // namespace

Family arithmetic_importers() {
  using enum ops::Reduction;
  const auto raw = [](std::string_view name) {
    return [name](const Call& call) { return apply_named(name, {call.input(0), call.input(1)}); };
  };
  return {
      {"ABS", as("abs")},
      {"ADD", with_activation<wire::AddFieldsT>("add")},
      {"ADD_N", add_all},
      {"ARG_MAX", position_of(ops::Extreme::max)},
      {"ARG_MIN", position_of(ops::Extreme::min)},
      {"BITCAST", bitcast},
      {"BITWISE_XOR", on_bits(ScalarOp::bit_xor)},
      {"BUCKETIZE", bucketize},
      {"CAST", [](const Call& call) { return cast(call.input(0), call.result_type()); }},
      {"CEIL", as("ceil")},
      {"COMPLEX_ABS",
       [](const Call& call) {
         return apply_named("sqrt", {apply_named("add", {squared(call.input(0)), squared(call.input(1))})});
       }},
      {"COS", as("cos")},
      {"CUMSUM", cumulative_sum},
      {"DENSIFY", [](const Call& call) { return call.input(0); }},
      {"DEQUANTIZE", [](const Call& call) { return cast(real_input(call, 0), call.result_type()); }},
      {"DIV", divide},
      {"ELU", as(ops::Elu{})},
      {"EQUAL", comparing("equal")},
      {"EXP", as("exp")},
      {"FAKE_QUANT", fake_quantize},
      {"FLOOR", as("floor")},
      {"FLOOR_DIV", floor_divide},
      {"FLOOR_MOD",
       [](const Call& call) { return call.stored(floor_remainder(real_input(call, 0), divisor_of(call))); }},
      {"GELU", gelu},
      {"GREATER", comparing("greater")},
      {"GREATER_EQUAL", comparing("greaterOrEqual")},
      {"HARD_SWISH", as("hardSwish")},
      {"IMAG", [](const Call& call) { return call.input(1); }},
      {"LEAKY_RELU",
       [](const Call& call) { return as(ops::LeakyRelu{call.fields<wire::LeakyFieldsT>().alpha})(call); }},
      {"LESS", comparing("lesser")},
      {"LESS_EQUAL", comparing("lesserOrEqual")},
      {"LOG", as("log")},
      {"LOGICAL_AND", as("logicalAnd")},
      {"LOGICAL_NOT", as("logicalNot")},
      {"LOGICAL_OR", as("logicalOr")},
      {"LOGISTIC", as("sigmoid")},
      {"MAXIMUM", raw("max")},
      {"MEAN", reducing(mean)},
      {"MINIMUM", raw("min")},
      {"MUL", with_activation<wire::MulFieldsT>("mul")},
      {"NEG", as("neg")},
      {"NOT_EQUAL", comparing("notEqual")},
      {"POW", as("pow")},
      {"PRELU", as("prelu")},
      {"QUANTIZE", as("identity")},
      {"REAL", [](const Call& call) { return call.input(0); }},
      {"REDUCE_ALL", extreme(ops::Reduction::min)},
      {"REDUCE_ANY", extreme(ops::Reduction::max)},
      {"REDUCE_MAX", extreme(ops::Reduction::max)},
      {"REDUCE_MIN", extreme(ops::Reduction::min)},
      {"REDUCE_PROD", reducing(ops::Reduction::product)},
      {"RELU", clamping(wire::Activation::relu)},
      {"RELU6", clamping(wire::Activation::relu6)},
      {"RELU_0_TO_1", formula([](Value x) { return ops::bounded(x, {0, 1}); })},
      {"RELU_N1_TO_1", clamping(wire::Activation::unit_clamp)},
      {"RIGHT_SHIFT", on_bits(ScalarOp::shift_right)},
      {"ROUND", as("roundEven")},
      {"RSQRT", formula([](Value x) { return 1.0 / apply_named("sqrt", {x}); })},
      {"SELECT", choose},
      {"SELECT_V2", choose},
      {"SIGN", as("sign")},
      {"SIN", as("sin")},
      {"SQRT", as("sqrt")},
      {"SQUARE", formula(squared)},
      {"SQUARED_DIFFERENCE", formula([](Value a, Value b) { return squared(apply_named("sub", {a, b})); })},
      {"SUB", with_activation<wire::SubFieldsT>("sub")},
      {"SUM", reducing(sum)},
      {"TANH", as("tanh")},
  };
}

}  // namespace weft::tflite
