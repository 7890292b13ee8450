#include "ops/elementwise.h"

#include <limits>

#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {
namespace {

struct Formula : Signature {
  Value (*compute)(Value, Value, Value);
};

constexpr Signature unary(std::string_view name, Types types) { return {name, {{"input", types}}}; }
constexpr Signature binary(std::string_view name, Types types) { return {name, {{"a", types}, {"b", type_of("a")}}}; }
constexpr Signature predicate(Signature signature) { return signature.giving({{uint8}, {uint8}}, any_rank); }
constexpr Signature comparison(std::string_view name) { return predicate(binary(name, anything)); }

template <ScalarOp op>
Value direct(Value a, Value b, Value) {
  return b ? map(op, {a, b}) : map(op, a);
}

template <ScalarOp op>
Value swapped(Value a, Value b, Value) {
  return map(op, {b, a});
}

template <ScalarOp op>
Value logical(Value a, Value b, Value) {
  return direct<op>(cast(a, boolean), b ? cast(b, boolean) : b, {});
}

Value is_nan(Value x, Value, Value) { return map(ScalarOp::not_equal, {x, x}); }

Value is_infinite(Value x, Value, Value) {
  return map(ScalarOp::equal, {map(ScalarOp::abs, x), std::numeric_limits<double>::infinity()});
}

Value identity(Value x, Value, Value) { return x; }
Value where(Value condition, Value a, Value b) { return select(cast(condition, boolean), a, b); }
Value reciprocal(Value x, Value, Value) { return 1.0 / x; }
Value relu(Value x, Value, Value) { return max(x, 0.0); }
Value prelu(Value x, Value slope, Value) { return select(map(ScalarOp::less, {x, 0.0}), x * slope, x); }

// x * clamp(x + 3, 0, 6) / 6, arranged so that nothing overflows and -infinity gives 0.
Value hard_swish(Value x, Value, Value) {
  const Value bounded = max(x, -3.0);
  return bounded * (min(bounded + 3.0, 6.0) * (1.0 / 6));
}

// Beyond 2^60 the result is 1 in every type, and the bound keeps infinity from being divided by itself.
Value softsign(Value x, Value, Value) {
  const Value bounded = min(max(x, -0x1p60), 0x1p60);
  return bounded / (map(ScalarOp::abs, bounded) + 1.0);
}

// ln(1 + e^x), arranged so that the exponent is never positive.
Value softplus(Value x, Value, Value) {
  return max(x, 0.0) + map(ScalarOp::log1p, map(ScalarOp::exp, -map(ScalarOp::abs, x)));
}

constexpr Signature where_signature =
    Signature("where", {{"condition", truths}, {"trueValue", stored_types}, {"falseValue", type_of("trueValue")}})
        .giving(type_of("trueValue"), any_rank)
        .without_arithmetic();

constexpr auto formulas = std::to_array<Formula>({
    {binary("add", numbers), direct<ScalarOp::add>},
    {binary("sub", numbers), direct<ScalarOp::sub>},
    {binary("mul", numbers), direct<ScalarOp::mul>},
    {binary("div", numbers), direct<ScalarOp::div>},
    {binary("max", anything), direct<ScalarOp::max>},
    {binary("min", anything), direct<ScalarOp::min>},
    {binary("pow", numbers), direct<ScalarOp::pow>},
    {comparison("equal"), direct<ScalarOp::equal>},
    {comparison("notEqual"), direct<ScalarOp::not_equal>},
    {comparison("greater"), swapped<ScalarOp::less>},
    {comparison("greaterOrEqual"), swapped<ScalarOp::less_equal>},
    {comparison("lesser"), direct<ScalarOp::less>},
    {comparison("lesserOrEqual"), direct<ScalarOp::less_equal>},
    {binary("logicalAnd", truths), logical<ScalarOp::bit_and>},
    {binary("logicalOr", truths), logical<ScalarOp::bit_or>},
    {binary("logicalXor", truths), logical<ScalarOp::bit_xor>},
    {{"logicalNot", {{"a", truths}}}, logical<ScalarOp::bit_not>},
    {predicate({"isNaN", {{"a", floats}}}), is_nan},
    {predicate({"isInfinite", {{"a", floats}}}), is_infinite},
    {where_signature, where},
    {unary("identity", stored_types).without_arithmetic(), identity},
    {unary("abs", signed_numbers), direct<ScalarOp::abs>},
    {unary("neg", signed_numbers), direct<ScalarOp::neg>},
    {unary("sign", signed_numbers), direct<ScalarOp::sign>},
    {unary("ceil", floats), direct<ScalarOp::ceil>},
    {unary("floor", floats), direct<ScalarOp::floor>},
    {unary("roundEven", floats), direct<ScalarOp::round_even>},
    {unary("sqrt", floats), direct<ScalarOp::sqrt>},
    {unary("reciprocal", floats), reciprocal},
    {unary("exp", floats), direct<ScalarOp::exp>},
    {unary("log", floats), direct<ScalarOp::log>},
    {unary("sin", floats), direct<ScalarOp::sin>},
    {unary("cos", floats), direct<ScalarOp::cos>},
    {unary("tan", floats), direct<ScalarOp::tan>},
    {unary("erf", floats), direct<ScalarOp::erf>},
    {unary("relu", signed_numbers), relu},
    {{"prelu", {{"input", signed_numbers}, {"slope", type_of("input")}}}, prelu},
    {unary("gelu", floats), direct<ScalarOp::gelu>},
    {unary("sigmoid", floats), direct<ScalarOp::sigmoid>},
    {unary("tanh", floats), direct<ScalarOp::tanh>},
    {unary("hardSwish", floats), hard_swish},
    {unary("softplus", floats), softplus},
    {unary("softsign", floats), softsign},
});

constexpr auto definitions = define_kinds<Elementwise>(formulas);

DataType result_type(const Signature& signature, Value last_operand) {
  return signature.result().types.same_as.empty() ? uint8 : last_operand.type();
}

}  // namespace

const Definition& Elementwise::definition() const { return definitions.at(kind); }

TensorType Elementwise::infer(Argument a, Argument b, Argument c) const {
  return {result_type(formulas[kind], c ? c : a), check_broadcast({a, b, c})};
}

Value Elementwise::lower(Value a, Value b, Value c) const {
  return cast(formulas[kind].compute(a, b, c), result_type(formulas[kind], c ? c : a));
}

Elementwise elementwise(std::string_view name) {
  const auto* found = std::ranges::find(formulas, name, &Signature::name);
  ensure(found != formulas.end(), "an element-wise operator is asked for by its WebNN name");
  return {static_cast<int>(found - formulas.begin())};
}

Value apply_named(std::string_view name, std::vector<Value> operands) {
  return ir::apply(elementwise(name), std::move(operands));
}

Family elementwise_family() { return family_of(definitions); }

}  // namespace weft::ops
