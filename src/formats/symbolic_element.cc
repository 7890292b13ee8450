// One element of a tensor of shape arithmetic, and the scalar operations on such elements.
#include <algorithm>
#include <array>

#include "eval/evaluate.h"
#include "formats/symbolic_contents.h"

namespace weft::symbolic {
namespace {

using ir::Condition;
using ir::Dim;
using ir::Real;
using ir::ScalarOp;

// The tape rounds down where tensors truncate. The two agree for sizes, and a guard that says so is better than a
// selection, since it lets the tape cancel factors.
Dim truncated_quotient(Dim a, Dim b) {
  if (b == 0) return 0;
  return a >= 0 && b > 0 ? a / b : select((a < 0).as_dim() == (b < 0).as_dim(), a / b, divide_up(a, b));
}

// Exporters compare sizes with -1 before each Expand.
Condition is_equal(Dim a, Dim b) {
  const auto differ_in_sign = [](Dim x, Dim y) { return is_never_negative(x) && (y < 0).is_certain(); };
  return differ_in_sign(a, b) || differ_in_sign(b, a) ? false : a == b;
}

std::optional<Dim> power(Dim base, Dim exponent) {
  if (!exponent.is_static() || exponent.example() < 0 || exponent.example() > 8) return std::nullopt;
  Dim result = 1;
  for (int64_t count = 0; count < exponent.example(); ++count) result = result * base;
  return result;
}

std::optional<Dim> compute_integer(ScalarOp op, Dim a, Dim b) {
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return is_never_negative(a) ? a : max(a, -a);
    case ScalarOp::sign: return (a > 0).as_dim() - (a < 0).as_dim();
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return truncated_quotient(a, b);
    case ScalarOp::rem: return b == 0 ? 0 : a - truncated_quotient(a, b) * b;
    case ScalarOp::pow: return power(a, b);
    case ScalarOp::min: return min(a, b);
    case ScalarOp::max: return max(a, b);
    case ScalarOp::equal: return is_equal(a, b).as_dim();
    case ScalarOp::not_equal: return (!is_equal(a, b)).as_dim();
    case ScalarOp::less: return (a < b).as_dim();
    case ScalarOp::less_equal: return (a <= b).as_dim();
    default: return std::nullopt;
  }
  // clang-format on
}

std::optional<Dim> compute_logical(ScalarOp op, Dim a, Dim b) {
  // clang-format off
  switch (op) {
    case ScalarOp::bit_not: return (a == 0).as_dim();
    case ScalarOp::bit_and: return (Condition(a) && Condition(b)).as_dim();
    case ScalarOp::bit_or: return (Condition(a) || Condition(b)).as_dim();
    case ScalarOp::bit_xor: return (a != b).as_dim();
    default: return compute_integer(op, a, b);
  }
  // clang-format on
}

// Infinities and NaNs stay as they are.
Real whole_below(Real a) {
  const Real nearest = round_even(a);
  return select(is_less(a, nearest), nearest - 1.0, nearest);
}

std::optional<Real> compute_real(ScalarOp op, Real a, Real b) {
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return a * -1.0;
    case ScalarOp::abs: return select(is_less(a, 0.0), a * -1.0, a + 0.0);
    case ScalarOp::sign: return Real(is_less(0.0, a).as_dim() - is_less(a, 0.0).as_dim());
    case ScalarOp::floor: return whole_below(a);
    case ScalarOp::ceil: return whole_below(a * -1.0) * -1.0;
    case ScalarOp::round_even: return round_even(a);
    case ScalarOp::sqrt: return sqrt(a);
    case ScalarOp::exp: return exp(a);
    case ScalarOp::log: return log(a);
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::rem: return fmod(a, b);
    case ScalarOp::pow: return pow(a, b);
    case ScalarOp::min: return min(a, b);
    case ScalarOp::max: return max(a, b);
    default: return std::nullopt;
  }
  // clang-format on
}

Condition compare_reals(ScalarOp op, Real a, Real b) {
  if (op == ScalarOp::less) return is_less(a, b);
  if (op == ScalarOp::less_equal) return is_less(a, b) || is_equal(a, b);
  return op == ScalarOp::equal ? is_equal(a, b) : !is_equal(a, b);
}

std::optional<Element> typed(DataType type, std::optional<Real> real) {
  if (!real || is_narrow_float(type)) return std::nullopt;
  return Element(type, type == float32 ? real->rounded_to_float32() : *real);
}

// The tape does not wrap, so a smaller integer type stays on it only under a guard that it fits.
std::optional<Element> typed(DataType type, std::optional<Dim> integer) {
  if (!integer || type == uint64) return std::nullopt;
  if (type == int64 || type == boolean) return Element(type, *integer);
  if (*integer >= Scalar::lowest(type).integer() && *integer <= Scalar::highest(type).integer()) {
    return Element(type, *integer);
  }
  return std::nullopt;
}

std::optional<Element> cast(const Element& element, DataType type) {
  if (is_float(type)) return typed(type, element.real());
  if (!is_float(element.type())) {
    return typed(type, type == boolean ? (element.integer() != 0).as_dim() : element.integer());
  }
  if (type == boolean) return typed(type, (!is_equal(element.real(), 0.0)).as_dim());
  const Dim floor = element.real().floor();
  return typed(type, floor >= 0 ? floor : ceil(element.real()));
}

std::optional<Element> compute_symbolic(ScalarOp op, DataType type, std::span<const Element> arguments) {
  const Element& a = arguments.front();
  const Element& b = arguments.back();
  if (op == ScalarOp::cast) return cast(a, type);
  if (op == ScalarOp::select && a.is_static()) return a.force().integer() != 0 ? arguments[1] : b;
  if (is_float(b.type())) {
    if (op == ScalarOp::select) return typed(type, select(Condition(a.integer()), arguments[1].real(), b.real()));
    if (is_comparison(op)) return typed(type, compare_reals(op, a.real(), b.real()).as_dim());
    return typed(type, compute_real(op, a.real(), b.real()));
  }
  if (op == ScalarOp::select) return typed(type, select(Condition(a.integer()), arguments[1].integer(), b.integer()));
  return typed(type, (a.type() == boolean ? compute_logical : compute_integer)(op, a.integer(), b.integer()));
}

}  // namespace

Element::Element(DataType type, Dim integer) : type_(type), content_(integer) {
  if (integer.is_static()) content_ = force();
}

Element::Element(DataType type, Real real) : type_(type), content_(real) {
  if (real.is_static()) content_ = force();
}

Dim Element::integer() const { return is_static() ? force().integer() : std::get<Dim>(content_); }

Real Element::real() const {
  if (is_static()) return force().real();
  return is_float(type_) ? std::get<Real>(content_) : Real(integer());
}

Scalar Element::force() const {
  if (const auto* integer = std::get_if<Dim>(&content_)) return Scalar::from_integer(type_, integer->force());
  if (const auto* real = std::get_if<Real>(&content_)) return Scalar::from_real(type_, real->force());
  return std::get<Scalar>(content_);
}

std::optional<Element> compute(ScalarOp op, DataType type, std::span<const Element> arguments) {
  if (!std::ranges::all_of(arguments, &Element::is_static)) return compute_symbolic(op, type, arguments);
  std::array<Scalar, 3> numbers;
  std::ranges::transform(arguments, numbers.begin(), &Element::force);
  return eval::compute(op, type, numbers[0], numbers[1], numbers[2]);
}

}  // namespace weft::symbolic
