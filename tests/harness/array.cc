#include "harness/array.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "ops/fields.h"

namespace weft::harness {
namespace {

// Numbers the values of a type in ascending order.
uint64_t ordinal(Scalar value) {
  constexpr uint64_t middle = uint64_t{1} << 63;
  if (!is_float(value.type())) return value.integer() + (is_signed_integer(value.type()) ? middle : 0);
  uint64_t magnitude = 0;
  Scalar::from_real(value.type(), std::abs(value.real())).store(&magnitude);
  return value.real() < 0 ? middle - magnitude : middle + magnitude;
}

}  // namespace

Array::Array(DataType type, const std::vector<int64_t>& shape, const std::vector<Number>& elements)
    : Array(OperandDescriptor{type, shape}) {
  const bool repeats = elements.size() == 1;
  ensure(repeats || std::ssize(elements) == size(), "a test lists as many elements as its shape has");
  // Two elements fill whole bytes in any type, and those are then doubled.
  const int64_t count = repeats ? std::min<int64_t>(size(), 2) : size();
  for (int64_t index = 0; index < count; ++index) set(index, ops::to_scalar(elements[repeats ? 0 : index]));
  for (size_t done = (count * bit_width(type) + 7) / 8; done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

Scalar Array::operator[](int64_t index) const {
  if (type() != int4 && type() != uint4) return Scalar::load(type(), bytes.data(), index);
  return Scalar::from_integer(type(), std::to_integer<int>(bytes[index / 2]) >> (index % 2 * 4));
}

void Array::set(int64_t index, Scalar value) {
  if (type() != int4 && type() != uint4) return value.cast(type()).store(bytes.data(), index);
  const int64_t shift = index % 2 * 4;
  const std::byte mask = std::byte{0xf} << shift;
  std::byte& pair = bytes[index / 2];
  pair = (pair & ~mask) | (static_cast<std::byte>(value.cast(type()).integer()) << shift & mask);
}

double ulp_distance(Scalar a, Scalar b) {
  if (std::isnan(a.real()) || std::isnan(b.real())) {
    return std::isnan(a.real()) == std::isnan(b.real()) ? 0 : std::numeric_limits<double>::infinity();
  }
  return static_cast<double>(std::max(ordinal(a), ordinal(b)) - std::min(ordinal(a), ordinal(b)));
}

}  // namespace weft::harness
