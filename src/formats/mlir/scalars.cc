// The IR's scalar operations in the arith and math dialects, with the cases that those leave undefined filled in.
#include <map>
#include <numbers>

#include "base/error.h"
#include "formats/mlir/body.h"
#include "ir/expression.h"

namespace weft::mlir {
namespace {

using ir::ScalarOp;

// An operation's name for each kind of type.
struct Spellings {
  std::string_view real;
  std::string_view with_sign{};
  std::string_view without_sign = with_sign;

  std::string_view of(DataType type) const {
    return is_float(type) ? real : (is_signed_integer(type) ? with_sign : without_sign);
  }
};

const std::map<ScalarOp, Spellings>& spellings() {
  using enum ScalarOp;
  static const std::map<ScalarOp, Spellings> table{
      {neg, {"arith.negf"}},
      {abs, {"math.absf"}},
      {ceil, {"math.ceil"}},
      {floor, {"math.floor"}},
      {round_even, {"math.roundeven"}},
      {sqrt, {"math.sqrt"}},
      {exp, {"math.exp"}},
      {expm1, {"math.expm1"}},
      {log, {"math.log"}},
      {log1p, {"math.log1p"}},
      {sin, {"math.sin"}},
      {cos, {"math.cos"}},
      {tan, {"math.tan"}},
      {tanh, {"math.tanh"}},
      {erf, {"math.erf"}},
      {add, {"arith.addf", "arith.addi"}},
      {sub, {"arith.subf", "arith.subi"}},
      {mul, {"arith.mulf", "arith.muli"}},
      {div, {"arith.divf"}},
      {rem, {"arith.remf"}},
      {pow, {"math.powf"}},
      {min, {"arith.minimumf", "arith.minsi", "arith.minui"}},
      {max, {"arith.maximumf", "arith.maxsi", "arith.maxui"}},
      {bit_and, {"", "arith.andi"}},
      {bit_or, {"", "arith.ori"}},
      {bit_xor, {"", "arith.xori"}},
      {equal, {"arith.cmpf oeq,", "arith.cmpi eq,"}},
      {not_equal, {"arith.cmpf une,", "arith.cmpi ne,"}},
      {less, {"arith.cmpf olt,", "arith.cmpi slt,", "arith.cmpi ult,"}},
      {less_equal, {"arith.cmpf ole,", "arith.cmpi sle,", "arith.cmpi ule,"}},
      {select, {"arith.select", "arith.select"}},
  };
  return table;
}

// Formulas on one type. Arguments are in braces, so that they are defined in the order in which they are written.
class Formulas {
 public:
  Formulas(Body& body, DataType type) : body_(body), type_(type) {}

  Element operator()(ScalarOp op, const std::vector<Element>& x) const {
    const auto found = spellings().find(op);
    const std::string_view name = found != spellings().end() ? found->second.of(type_) : "";
    if (!name.empty()) return {emit(name, x).name, is_comparison(op) ? boolean : type_};
    const Formulas& f = *this;
    switch (op) {
      case ScalarOp::neg:
        return f(ScalarOp::sub, {real(0), x[0]});
      case ScalarOp::abs:
        return is_signed_integer(type_) ? f(ScalarOp::max, {x[0], f(ScalarOp::neg, x)}) : x[0];
      case ScalarOp::sign:
        return choose({f(ScalarOp::less, {real(0), x[0]}), real(1), choose({is_negative(x[0]), whole(-1), real(0)})});
      case ScalarOp::bit_not:
        return f(ScalarOp::bit_xor, {x[0], whole(-1)});
      case ScalarOp::sigmoid:
        return f(ScalarOp::div, {real(1), f(ScalarOp::add, {real(1), f(ScalarOp::exp, {f(ScalarOp::neg, x)})})});
      case ScalarOp::gelu:
        return gelu(x[0]);
      case ScalarOp::div:
      case ScalarOp::rem:
        return divide(op, x[0], x[1]);
      case ScalarOp::pow:
        return power(x[0], x[1]);
      case ScalarOp::shift_left:
      case ScalarOp::shift_right:
        return shift(op, x[0], x[1]);
      default:
        fail(ErrorKind::internal, "internal error: {} of {} has no spelling in MLIR", info(op).name, type_);
    }
  }

 private:
  Element emit(std::string_view name, const std::vector<Element>& arguments) const {
    Texts names;
    for (const Element& argument : arguments) names.push_back(argument.name);
    return {body_.define("{} {} : {}", name, join(names, ", "), spell(type_)), type_};
  }

  Element real(double value) const { return number(body_, Scalar::from_real(type_, value)); }
  Element whole(int64_t value) const { return number(body_, Scalar::from_integer(type_, value)); }
  Element choose(const std::vector<Element>& arguments) const { return emit("arith.select", arguments); }
  Element is_negative(const Element& x) const { return (*this)(ScalarOp::less, {x, real(0)}); }
  Element equals(const Element& x, int64_t value) const { return (*this)(ScalarOp::equal, {x, whole(value)}); }

  // The bound keeps -infinity from being multiplied by 0.
  Element gelu(const Element& x) const {
    const Element bounded = (*this)(ScalarOp::max, {x, real(-40)});
    const Element tail = emit("math.erfc", {emit("arith.mulf", {bounded, real(-1 / std::numbers::sqrt2)})});
    return emit("arith.mulf", {emit("arith.mulf", {bounded, real(0.5)}), tail});
  }

  // A divisor of 0 or -1 could trap, so 1 stands in for both.
  Element divide(ScalarOp op, const Element& a, const Element& b) const {
    const bool has_sign = is_signed_integer(type_);
    const Element is_zero = equals(b, 0);
    Element dividend = choose({is_zero, whole(0), a});
    Element divisor = choose({is_zero, whole(1), b});
    if (has_sign) {
      const Element negates = equals(b, -1);
      dividend = choose({negates, (*this)(ScalarOp::neg, {a}), dividend});
      divisor = choose({negates, whole(1), divisor});
    }
    return emit(format("arith.{}{}i", op == ScalarOp::div ? "div" : "rem", has_sign ? 's' : 'u'), {dividend, divisor});
  }

  // By repeated squaring, from the exponent's highest bit.
  Element power(const Element& base, const Element& exponent) const {
    const Formulas& f = *this;
    const Texts names{body_.fresh_name(), body_.fresh_name(), body_.fresh_name()};
    const Texts starts{body_.index(0), body_.index(bit_width(type_)), body_.index(1), whole(1).name,
                       f(ScalarOp::abs, {exponent}).name};
    const auto step = [&] {
      const Element total{names[1], type_};
      const Element bits{names[2], type_};
      const Element square = f(ScalarOp::mul, {total, total});
      const Element next =
          choose({emit("arith.cmpi slt,", {bits, whole(0)}), f(ScalarOp::mul, {square, base}), square});
      return format("scf.yield {0}, {1} : {2}, {2}", next.name, f(ScalarOp::add, {bits, bits}).name, spell(type_));
    };
    const std::string head =
        format("scf.for {0} = {1} to {2} step {3} iter_args({4} = {5}, {6} = {7}) -> ({8}, {8})", names[0], starts[0],
               starts[1], starts[2], names[1], starts[3], names[2], starts[4], spell(type_));
    const Element result{body_.define_region(head, step, "", 2) + "#0", type_};
    const Element inverse = choose({equals(f(ScalarOp::abs, {base}), 1), result, whole(0)});
    return choose({is_negative(exponent), inverse, result});
  }

  Element shift(ScalarOp op, const Element& x, const Element& count) const {
    const Element last = whole(bit_width(type_) - 1);
    const Element bounded = emit("arith.minui", {count, last});
    if (op == ScalarOp::shift_right && is_signed_integer(type_)) return emit("arith.shrsi", {x, bounded});
    return choose({emit("arith.cmpi ule,", {count, last}),
                   emit(op == ScalarOp::shift_left ? "arith.shli" : "arith.shrui", {x, bounded}), whole(0)});
  }

  Body& body_;
  DataType type_;
};

Element convert(Body& body, std::string_view name, const Element& x, DataType type) {
  return {body.define("arith.{} {} : {} to {}", name, x.name, spell(x.type), spell(type)), type};
}

// MLIR's own conversion gives poison outside the type's range, which the choices here discard.
Element saturate(Body& body, const Element& x, DataType type) {
  Element result = convert(body, is_signed_integer(type) ? "fptosi" : "fptoui", x, type);
  const auto replace_if = [&](ScalarOp op, const std::vector<Element>& compared, Scalar value) {
    result = compute(body, ScalarOp::select, {compute(body, op, compared), number(body, value), result});
  };
  replace_if(ScalarOp::less_equal, {x, number(body, Scalar::lowest(type).cast(x.type))}, Scalar::lowest(type));
  replace_if(ScalarOp::less_equal, {number(body, Scalar::highest(type).cast(x.type)), x}, Scalar::highest(type));
  replace_if(ScalarOp::not_equal, {x, x}, Scalar::from_integer(type, 0));
  return result;
}

}  // namespace

Element cast(Body& body, const Element& x, DataType type) {
  if (x.type == type) return x;
  if (type == boolean) return compute(body, ScalarOp::not_equal, {x, number(body, Scalar::from_integer(x.type, 0))});
  if (is_narrow_float(x.type) && type != float32) return cast(body, cast(body, x, float32), type);
  const bool has_sign = is_signed_integer(x.type);
  const int from = x.type == boolean ? 1 : bit_width(x.type);
  const int to = bit_width(type);
  if (is_float(x.type))
    return is_float(type) ? convert(body, from < to ? "extf" : "truncf", x, type) : saturate(body, x, type);
  if (is_float(type)) return convert(body, has_sign ? "sitofp" : "uitofp", x, type);
  if (from == to) return {x.name, type};
  return convert(body, from > to ? "trunci" : (has_sign ? "extsi" : "extui"), x, type);
}

Element compute(Body& body, ScalarOp op, const std::vector<Element>& arguments) {
  return Formulas(body, arguments.back().type)(op, arguments);
}

}  // namespace weft::mlir
