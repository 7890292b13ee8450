// Sizes that are traced once and replayed.
//
// A Dim is static, a mere integer, or dynamic: the current example's value together with a slot on a Tape. Shape code
// reads as ordinary arithmetic:
//
//   const Dim rows = (height + padding - span) / stride + 1;  // Recorded.
//   if (rows == 1) ...                                        // Answered from the example, and recorded as a guard.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace weft::ir {

class Tape;

class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}

  // The value at this trace's sizes. For messages: a decision based on it would not be guarded.
  int64_t example() const { return value_; }
  // Whether the value is the same at all sizes that pass the guards so far.
  bool is_static() const;
  // The value, at the price of a guard.
  int64_t force() const;

 private:
  friend class Tape;
  friend class Sizes;
  Dim(int64_t value, Tape* tape, int slot) : value_(value), tape_(tape), slot_(slot) {}

  int64_t value_;
  Tape* tape_ = nullptr;
  int slot_ = 0;
};

// A fact about sizes. Combining conditions records operations; only branching on one records a guard.
class Condition {
 public:
  Condition(bool fact) : truth_(fact ? 1 : 0) {}
  explicit Condition(Dim zero_or_one) : truth_(zero_or_one) {}

  explicit operator bool() const;
  // For a check: as the conversion to bool, but on a provisional tape a condition on dynamic sizes passes for now.
  bool holds() const;
  // Whether it is true whatever the dynamic sizes are. Records no guard.
  bool is_certain() const { return truth_.is_static() && truth_.example() != 0; }
  Dim as_dim() const { return truth_; }

 private:
  Dim truth_;
};

// Overflow and division by zero throw. Division rounds down, and the remainder has the divisor's sign.
Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);
Dim operator%(Dim a, Dim b);
inline Dim operator-(Dim a) { return Dim(0) - a; }
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
Dim select(Condition condition, Dim if_true, Dim if_false);
inline Dim divide_up(Dim a, Dim b) { return -(-a / b); }

Condition operator==(Dim a, Dim b);
Condition operator<(Dim a, Dim b);
Condition operator!(Condition a);
inline Condition operator!=(Dim a, Dim b) { return !(a == b); }
inline Condition operator>(Dim a, Dim b) { return b < a; }
inline Condition operator<=(Dim a, Dim b) { return !(b < a); }
inline Condition operator>=(Dim a, Dim b) { return !(a < b); }
// Both sides are always evaluated.
inline Condition operator&&(Condition a, Condition b) { return Condition(a.as_dim() * b.as_dim()); }
Condition operator||(Condition a, Condition b);

// Whether two sizes are equal whatever the dynamic sizes are. Records no guard, so it suits rewrites.
bool same(Dim a, Dim b);

// A double on the tape, for sizes that come from scales.
class Real {
 public:
  // Only from a float, so that min(size, 1) has one meaning.
  Real(std::floating_point auto value) : bits_(std::bit_cast<int64_t>(static_cast<double>(value))) {}
  explicit Real(Dim value);
  static Real from_bits(Dim bits);
  Dim bits() const { return bits_; }

  double example() const;
  bool is_static() const { return bits_.is_static(); }
  double force() const;

  Real rounded_to_float32() const;
  Dim floor() const;  // Throws if the result is not an int64.

 private:
  Dim bits_;
};

// These are IEEE 754's, and C's.
Real operator+(Real a, Real b);
Real operator-(Real a, Real b);
Real operator*(Real a, Real b);
Real operator/(Real a, Real b);
Real fmod(Real a, Real b);
Real pow(Real a, Real b);
Real sqrt(Real a);
Real exp(Real a);
Real log(Real a);
Real round_even(Real a);
Condition is_equal(Real a, Real b);
Condition is_less(Real a, Real b);
Real select(Condition condition, Real if_true, Real if_false);
// NaN if either is.
inline Real min(Real a, Real b) { return select(is_less(b, a) || !is_equal(b, b), b, a); }
inline Real max(Real a, Real b) { return select(is_less(a, b) || !is_equal(b, b), b, a); }

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> sizes);
bool same(const Shape& a, const Shape& b);
Condition equal(const Shape& a, const Shape& b);
bool is_static(const Shape& shape);

// As users see it in messages: the example's value, or "?" if that is made up.
std::string to_string(Dim dim);
// "3" if static and "$7" if slot 7, as the printer shows it.
std::string symbol(Dim dim);

}  // namespace weft::ir
