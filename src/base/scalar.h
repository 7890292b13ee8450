// One element of any type, and the conversions between types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/data_type.h"

namespace weft {

// Always holds a value that its type can represent. The rules of `cast`:
//   to a float type: the nearest value, overflowing to infinity;
//   integer to integer: the low bits;
//   float to integer: the fraction is dropped, the result saturates, and NaN gives 0;
//   to bool: whether it is not zero.
class Scalar {
 public:
  Scalar() = default;

  // `value` cast to `type`.
  static Scalar from_real(DataType type, double value);
  static Scalar from_integer(DataType type, int64_t value);
  // The ends of the type's range, which are the infinities if it has them.
  static Scalar lowest(DataType type);
  static Scalar highest(DataType type);

  static Scalar load(DataType type, const void* elements, int64_t index = 0);
  void store(void* elements, int64_t index = 0) const;

  DataType type() const { return type_; }
  Scalar cast(DataType type) const;
  double real() const;
  // For integer types and bool. A uint64 gives its bit pattern.
  int64_t integer() const { return bits_; }

  // The same type and bits: NaN equals itself, and 0 is not -0.
  bool operator==(const Scalar&) const = default;

 private:
  Scalar(DataType type, int64_t bits) : type_(type), bits_(bits) {}

  DataType type_ = float32;
  int64_t bits_ = 0;  // Of a double, for the float types.
};

std::string to_string(Scalar scalar);

}  // namespace weft
