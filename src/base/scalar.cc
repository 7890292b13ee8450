#include "base/scalar.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/format.h"
#include "base/narrow_float.h"

namespace weft {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Elements in files need not be aligned.
template <class T>
T read(const void* elements, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(elements) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void write(void* elements, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(elements) + index * sizeof(T), &value, sizeof(T));
}

double nearest(DataType type, double value) {
  if (type == float32) return static_cast<float>(value);
  if (type == float16) return from_float16(to_float16(value));
  if (type == float8_e4m3fn) return from_float8_e4m3fn(to_float8_e4m3fn(value));
  if (type == float8_e5m2) return from_float8_e5m2(to_float8_e5m2(value));
  return type == bfloat16 ? from_bfloat16(to_bfloat16(value)) : value;
}

// A double that rounds to `type` as `value` would. A narrower type must not be rounded to twice, so for it the bits
// that a double lacks are kept as one low bit, which can break a tie but never make one.
double widen_for(DataType type, uint64_t value) {
  constexpr uint64_t low_bits = (1 << 11) - 1;
  if (type != float64 && value >> 53 != 0 && (value & low_bits) != 0) value = (value & ~low_bits) | (low_bits + 1);
  return static_cast<double>(value);
}

}  // namespace

Scalar Scalar::from_real(DataType type, double value) {
  if (is_float(type)) return {type, std::bit_cast<int64_t>(nearest(type, value))};
  if (type == boolean) return {type, value != 0 ? 1 : 0};
  if (std::isnan(value)) return {type, 0};
  if (value <= lowest(type).real()) return lowest(type);
  if (value >= highest(type).real()) return highest(type);
  return {type, type == uint64 ? static_cast<int64_t>(static_cast<uint64_t>(value)) : static_cast<int64_t>(value)};
}

Scalar Scalar::from_integer(DataType type, int64_t value) {
  if (is_float(type) || type == boolean) {
    const auto bits = static_cast<uint64_t>(value);
    return from_real(type, value < 0 ? -widen_for(type, -bits) : widen_for(type, bits));
  }
  const int unused = 64 - bit_width(type);
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return {type, is_signed_integer(type) ? static_cast<int64_t>(high) >> unused : static_cast<int64_t>(high >> unused)};
}

Scalar Scalar::lowest(DataType type) {
  if (is_float(type)) return from_real(type, -highest(type).real());
  return {type, is_signed_integer(type) ? ~highest(type).bits_ : 0};
}

Scalar Scalar::highest(DataType type) {
  if (is_float(type)) return from_real(type, type == float8_e4m3fn ? 448 : infinity);
  if (type == boolean) return {type, 1};
  return {type, static_cast<int64_t>(~uint64_t{0} >> (64 - bit_width(type) + (is_signed_integer(type) ? 1 : 0)))};
}

Scalar Scalar::load(DataType type, const void* elements, int64_t index) {
  if (type == float32) return {type, std::bit_cast<int64_t, double>(read<float>(elements, index))};
  if (type == float64) return from_real(type, read<double>(elements, index));
  if (type == float16) return {type, std::bit_cast<int64_t, double>(from_float16(read<uint16_t>(elements, index)))};
  if (type == bfloat16) return {type, std::bit_cast<int64_t, double>(from_bfloat16(read<uint16_t>(elements, index)))};
  if (type == float8_e4m3fn) return from_real(type, from_float8_e4m3fn(read<uint8_t>(elements, index)));
  if (type == float8_e5m2) return from_real(type, from_float8_e5m2(read<uint8_t>(elements, index)));
  switch (element_size(type)) {
    case 1:
      return from_integer(type, read<uint8_t>(elements, index));
    case 2:
      return from_integer(type, read<uint16_t>(elements, index));
    case 4:
      return from_integer(type, read<uint32_t>(elements, index));
    default:
      return from_integer(type, read<int64_t>(elements, index));
  }
}

void Scalar::store(void* elements, int64_t index) const {
  if (type_ == float32) return write(elements, index, static_cast<float>(real()));
  if (type_ == float16) return write(elements, index, to_float16(real()));
  if (type_ == bfloat16) return write(elements, index, to_bfloat16(real()));
  if (type_ == float8_e4m3fn) return write(elements, index, to_float8_e4m3fn(real()));
  if (type_ == float8_e5m2) return write(elements, index, to_float8_e5m2(real()));
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(static_cast<std::byte*>(elements) + index * element_size(type_), &bits_, element_size(type_));
}

Scalar Scalar::cast(DataType type) const {
  if (is_float(type_)) return from_real(type, real());
  if (type_ != uint64 || !is_float(type)) return from_integer(type, bits_);
  return from_real(type, widen_for(type, bits_));
}

double Scalar::real() const {
  if (is_float(type_)) return std::bit_cast<double>(bits_);
  return type_ == uint64 ? static_cast<double>(static_cast<uint64_t>(bits_)) : static_cast<double>(bits_);
}

std::string to_string(Scalar scalar) {
  if (scalar.type() == float64) return format("{}", scalar.real());
  if (is_float(scalar.type())) return format("{}", static_cast<float>(scalar.real()));
  return scalar.type() == uint64 ? std::to_string(static_cast<uint64_t>(scalar.integer()))
                                 : std::to_string(scalar.integer());
}

}  // namespace weft
