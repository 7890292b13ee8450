// Arithmetic, comparisons, logic, bits and casts, and operators that pass their input on.
#include <limits>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/normalization.h"
#include "formats/onnx/importers/quantized.h"
#include "formats/onnx/importers/shared.h"
#include "formats/onnx/schema.h"
#include "ops/host/elements.h"
#include "ops/reduction.h"

namespace weft::onnx {
namespace {

constexpr TypeSet truths{boolean};

Importer unary(std::string_view name, TypeSet types = number_types) {
  return [=](Call& call) { return apply_named(name, {call.input(0, types)}); };
}

std::vector<Value> two_inputs(Call& call, TypeSet types) {
  const Value a = call.input(0, types);
  const Value b = call.input(1, {a.type()});
  ops::check_broadcast({{a, "A"}, {b, "B"}});
  return {a, b};
}

Importer binary(std::string_view name, TypeSet types = number_types) {
  return [=](Call& call) { return apply_named(name, two_inputs(call, types)); };
}

Importer comparison(std::string_view name) {
  return [=](Call& call) { return cast(apply_named(name, two_inputs(call, any_type)), boolean); };
}

// For what WebNN lacks, and the IR has as a scalar operation.
Importer scalar(ScalarOp op, TypeSet types) {
  return [=](Call& call) {
    if (info(op).arity == 1) return cast(map(op, widened(call.input(0, types))), call.input(0).type());
    const std::vector<Value> inputs = two_inputs(call, types);
    return map(op, {inputs[0], inputs[1]});
  };
}

Value fold(std::string_view name, const std::vector<Value>& inputs) {
  Value result = widened(inputs[0]);
  for (const Value next : std::span(inputs).subspan(1)) result = apply_named(name, {result, widened(next)});
  return result;
}

Importer variadic(std::string_view name) {
  return [=](Call& call) { return cast(fold(name, call.inputs(number_types)), call.input(0).type()); };
}

Results mean(Call& call) {
  const std::vector<Value> inputs = call.inputs(float_types);
  return cast(fold("add", inputs) / static_cast<double>(inputs.size()), inputs[0].type());
}

// The result has the base's type, whatever the exponent's.
Results pow(Call& call) {
  const Value base = call.input(0, number_types);
  const Value exponent = call.input(1, number_types);
  const DataType type = is_float(exponent.type()) && !is_float(base.type()) ? float64 : widened(base).type();
  return cast(apply_named("pow", {cast(base, type), cast(exponent, type)}), base.type());
}

Results divide(Call& call) {
  const std::vector<Value> inputs = two_inputs(call, number_types);
  return apply_named("div", {inputs[0], valid_divisor(call, inputs[1])});
}

// With `fmod` the result has the dividend's sign, and otherwise the divisor's.
Results mod(Call& call) {
  const std::vector<Value> inputs = two_inputs(call, number_types);
  const DataType type = inputs[0].type();
  const Value divisor = valid_divisor(call, widened(inputs[1]));
  const Value rest = map(ScalarOp::rem, {widened(inputs[0]), divisor});
  if (call.flag("fmod") || unsigned_types.contains(type)) return cast(rest, type);
  const auto is_negative = [](Value x) { return map(ScalarOp::less, {x, 0.0}); };
  const Value signs_differ = map(ScalarOp::bit_xor, {is_negative(rest), is_negative(divisor)});
  const Value signed_zero = map(ScalarOp::sign, divisor) * 0.0;
  const Value adjusted = select(signs_differ, rest + divisor, rest);
  return cast(select(map(ScalarOp::equal, {rest, 0.0}), signed_zero, adjusted), type);
}

Results bit_shift(Call& call) {
  call.required<std::string_view>("direction");
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return scalar(left ? ScalarOp::shift_left : ScalarOp::shift_right, integer_types)(call);
}

// Spelt out, the logarithm of a sum of exponentials overflows, and rounds small terms away.
Results log(Call& call) {
  const Value x = call.input(0, number_types);
  if (x.node().name() != "reduceSum" || x.operand(0).node().name() != "exp") return apply_named("log", {x});
  const auto& sum = *x.as<ops::Reduce>();
  return reshape(log_sum_exp(x.operand(0).operand(0), sum.axes.value_or(axis_range(0, x.operand(0).rank()))),
                 x.shape());
}

Results is_nan(Call& call) { return cast(apply_named("isNaN", {call.input(0)}), boolean); }

Results is_inf(Call& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value x = call.input(0, float_types);
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  if (negative && positive) return cast(apply_named("isInfinite", {x}), boolean);
  if (negative || positive) return map(ScalarOp::equal, {widened(x), negative ? -infinity : infinity});
  return fill(call.graph(), Scalar::from_integer(boolean, 0), x.shape());
}

Results where(Call& call) {
  return with_intended_phase(apply_named("where", {call.input(0, truths), call.input(1), call.input(2)}));
}

// What a float out of range gives is undefined. ONNX's reference gives 0.
Value to_four_bits(Value x, DataType type) {
  const Value fits = both(is_at_most(Scalar::lowest(type), x), is_at_most(x, Scalar::highest(type)));
  return cast(select(fits, x, 0.0), type);
}

Value cast_to(Call& call, DataType type) {
  call.ignore("round_mode");  // It concerns only float8e8m0, which is refused by type.
  const bool saturates = call.flag("saturate", true) && float8_types.contains(type);
  if (bit_width(type) == 4 && is_float(call.input(0).type())) return to_four_bits(widened(call.input(0)), type);
  return saturates ? saturated(call.input(0), type) : cast(call.input(0), type);
}

Results import_cast(Call& call) { return cast_to(call, data_type(call.required<int64_t>("to"))); }
Results cast_like(Call& call) { return cast_to(call, call.input(1).type()); }
Results identity(Call& call) { return call.any_input(0) ? call.any_input(0) : call.input(0); }

Results bit_cast(Call& call) {
  const Value x = call.input(0);
  const DataType type = data_type(call.required<int64_t>("to"));
  check(bit_width(type) == bit_width(x.type()), "{} and {} differ in width", x.type(), type);
  return is_float(type) || is_float(x.type()) ? ops::host::reinterpret(x, type) : cast(x, type);
}

Results dropout(Call& call) {
  const Value x = call.input(0);
  call.ignore("seed");
  call.ignore("ratio");
  const auto is_zero = [&](int position) {
    call.scalar_input(position);
    return call.contents(position)[0].force().real() == 0;
  };
  const bool has_ratio = static_cast<bool>(call.optional_input(1));
  if (call.optional_input(2) && !is_zero(2) && !(has_ratio && is_zero(1))) {
    fail(ErrorKind::unsupported, "training is not supported; training_mode must be false");
  }
  return {x, fill(call.graph(), Scalar::from_integer(call.opset() < 10 ? x.type() : boolean, 1), x.shape())};
}

}  // namespace

Family elementwise_importers() {
  return {
      {"Abs", unary("abs")},
      {"Add", binary("add")},
      {"And", binary("logicalAnd", truths)},
      {"BitCast", bit_cast},
      {"BitShift", bit_shift},
      {"BitwiseAnd", scalar(ScalarOp::bit_and, integer_types)},
      {"BitwiseNot", scalar(ScalarOp::bit_not, integer_types)},
      {"BitwiseOr", scalar(ScalarOp::bit_or, integer_types)},
      {"BitwiseXor", scalar(ScalarOp::bit_xor, integer_types)},
      {"Cast", import_cast},
      {"CastLike", cast_like},
      {"Ceil", unary("ceil")},
      {"Cos", unary("cos")},
      {"Div", divide},
      {"Dropout", dropout},
      {"Equal", comparison("equal")},
      {"Erf", unary("erf")},
      {"Exp", unary("exp")},
      {"Expm1", scalar(ScalarOp::expm1, float_types)},
      {"Floor", unary("floor")},
      {"Greater", comparison("greater")},
      {"GreaterOrEqual", comparison("greaterOrEqual")},
      {"Identity", identity},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"Less", comparison("lesser")},
      {"LessOrEqual", comparison("lesserOrEqual")},
      {"Log", log},
      {"Log1p", scalar(ScalarOp::log1p, float_types)},
      {"Max", variadic("max")},
      {"Mean", mean},
      {"Min", variadic("min")},
      {"Mod", mod},
      {"Mul", binary("mul")},
      {"Neg", unary("neg")},
      {"Not", unary("logicalNot", truths)},
      {"Or", binary("logicalOr", truths)},
      {"Pow", pow},
      {"Reciprocal", unary("reciprocal")},
      {"Round", unary("roundEven")},
      {"Sign", unary("sign")},
      {"Sin", unary("sin")},
      {"Sqrt", unary("sqrt")},
      {"Sub", binary("sub")},
      {"Sum", variadic("add")},
      {"Tan", unary("tan")},
      {"Where", where},
      {"Xor", binary("logicalXor", truths)},
  };
}

}  // namespace weft::onnx
