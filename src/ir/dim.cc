#include "ir/dim.h"

#include <algorithm>
#include <bit>

#include "ir/tape.h"

namespace weft::ir {
namespace {

Real record(TapeOp op, Real a, Real b = 0.0) { return Real::from_bits(Tape::record(op, a.bits(), b.bits())); }

}  // namespace

bool Dim::is_static() const { return Tape::simplest(*this).tape_ == nullptr; }
int64_t Dim::force() const { return Tape::guard(*this); }

Condition::operator bool() const { return truth_.force() != 0; }
bool Condition::holds() const { return Tape::is_provisional(truth_) || static_cast<bool>(*this); }

Dim operator+(Dim a, Dim b) { return Tape::record(TapeOp::add, a, b); }
Dim operator-(Dim a, Dim b) { return Tape::record(TapeOp::subtract, a, b); }
Dim operator*(Dim a, Dim b) { return Tape::record(TapeOp::multiply, a, b); }
Dim operator/(Dim a, Dim b) { return Tape::record(TapeOp::divide, a, b); }
Dim operator%(Dim a, Dim b) { return Tape::record(TapeOp::remainder, a, b); }
Dim min(Dim a, Dim b) { return Tape::record(TapeOp::min, a, b); }
Dim max(Dim a, Dim b) { return Tape::record(TapeOp::max, a, b); }
Dim select(Condition condition, Dim if_true, Dim if_false) {
  return Tape::record(TapeOp::select, condition.as_dim(), if_true, if_false);
}

Condition operator==(Dim a, Dim b) { return Condition(Tape::record(TapeOp::equal, a, b)); }
Condition operator<(Dim a, Dim b) { return Condition(Tape::record(TapeOp::less, a, b)); }
Condition operator!(Condition a) { return a.as_dim() == 0; }
Condition operator||(Condition a, Condition b) {
  return a.is_certain() || b.is_certain() ? true : Condition(max(a.as_dim(), b.as_dim()));
}

bool same(Dim a, Dim b) {
  return a.example() == b.example() && Tape::slot(Tape::simplest(a)) == Tape::slot(Tape::simplest(b));
}

Real::Real(Dim value) : bits_(Tape::record(TapeOp::to_real, value)) {}

Real Real::from_bits(Dim bits) {
  Real real(0.0);
  real.bits_ = bits;
  return real;
}

double Real::example() const { return std::bit_cast<double>(bits_.example()); }
double Real::force() const { return std::bit_cast<double>(bits_.force()); }
Real Real::rounded_to_float32() const { return from_bits(Tape::record(TapeOp::real_to_float32, bits_)); }
Dim Real::floor() const { return Tape::record(TapeOp::real_floor, bits_); }

Real operator+(Real a, Real b) { return record(TapeOp::real_add, a, b); }
Real operator-(Real a, Real b) { return record(TapeOp::real_subtract, a, b); }
Real operator*(Real a, Real b) { return record(TapeOp::real_multiply, a, b); }
Real operator/(Real a, Real b) { return record(TapeOp::real_divide, a, b); }
Real fmod(Real a, Real b) { return record(TapeOp::real_remainder, a, b); }
Real pow(Real a, Real b) { return record(TapeOp::real_power, a, b); }
Real sqrt(Real a) { return record(TapeOp::real_sqrt, a); }
Real exp(Real a) { return record(TapeOp::real_exp, a); }
Real log(Real a) { return record(TapeOp::real_log, a); }
Real round_even(Real a) { return record(TapeOp::real_round_even, a); }
Condition is_equal(Real a, Real b) { return Condition(record(TapeOp::real_equal, a, b).bits()); }
Condition is_less(Real a, Real b) { return Condition(record(TapeOp::real_less, a, b).bits()); }
Real select(Condition condition, Real if_true, Real if_false) {
  return Real::from_bits(Tape::record(TapeOp::real_select, condition.as_dim(), if_true.bits(), if_false.bits()));
}

Dim product(std::span<const Dim> sizes) {
  Dim result = 1;
  for (const Dim size : sizes) result = result * size;
  return result;
}

bool same(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return same(x, y); });
}

Condition equal(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  Condition all = true;
  for (size_t axis = 0; axis < a.size(); ++axis) all = all && a[axis] == b[axis];
  return all;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_static); }

std::string to_string(Dim dim) { return Tape::is_provisional(dim) ? "?" : std::to_string(dim.example()); }

std::string symbol(Dim dim) {
  const std::optional<int> slot = Tape::slot(Tape::simplest(dim));
  return slot ? "$" + std::to_string(*slot) : to_string(dim);
}

}  // namespace weft::ir
