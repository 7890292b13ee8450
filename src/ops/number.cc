#include "ops/number.h"

#include <algorithm>
#include <cmath>

#include "weft/number.h"

namespace weft::ops {

Scalar to_scalar(const Number& number) {
  if (const auto* real = std::get_if<double>(&number.value)) return Scalar::from_real(float64, *real);
  if (const auto* integer = std::get_if<int64_t>(&number.value)) return Scalar::from_integer(int64, *integer);
  return Scalar::from_integer(uint64, static_cast<int64_t>(std::get<uint64_t>(number.value)));
}

Scalar nearest(Scalar number, DataType type) {
  if (!integer_types.contains(type)) return number.cast(type);
  if (is_float(number.type())) return Scalar::from_real(type, std::nearbyint(number.real()));
  if (is_signed_integer(number.type()) && number.integer() < 0) {
    return Scalar::from_integer(type, std::max(number.integer(), Scalar::lowest(type).integer()));
  }
  return Scalar::from_integer(type, std::min<uint64_t>(number.integer(), Scalar::highest(type).integer()));
}

}  // namespace weft::ops
