#include "formats/tosa/elements.h"

#include <algorithm>
#include <array>
#include <limits>

namespace weft::tosa {
namespace {

struct Format {
  std::string_view name;
  DataType in_ir;
  int bits;
};

const Format& format_of(DType type) {
  static constexpr auto formats = std::to_array<Format>({
      {"unknown", uint8, 8},
      {"bool", boolean, 8},
      {"int4", int4, 4},
      {"int8", int8, 8},
      {"int16", int16, 16},
      {"int32", int32, 32},
      {"int48", int64, 48},
      {"fp32", float32, 32},
      {"fp16", float16, 16},
      {"bf16", bfloat16, 16},
      {"shape", int64, 64},
      {"fp8e4m3", float8_e4m3fn, 8},
      {"fp8e5m2", float8_e5m2, 8},
  });
  return formats[is_known(type) ? static_cast<size_t>(type) : 0];
}

int64_t saturating_product(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

}  // namespace

std::string_view to_string(DType type) { return format_of(type).name; }

DataType data_type(DType type) { return format_of(type).in_ir; }

int64_t element_count(std::span<const int32_t> shape) {
  int64_t count = 1;
  for (const int32_t size : shape) count = saturating_product(count, size);
  return count;
}

uint64_t stored_bytes(DType type, int64_t count) {
  return type == DType::int4 ? count / 2 + count % 2 : saturating_product(count, format_of(type).bits / 8);
}

Scalar load_element(DType type, std::span<const std::byte> data, int64_t index) {
  if (type == DType::int4) return Scalar::from_integer(int4, std::to_integer<int>(data[index / 2]) >> (index % 2 * 4));
  if (type != DType::int48) return Scalar::load(data_type(type), data.data(), index);
  std::array<std::byte, 8> high{};
  std::copy_n(&data[index * 6], 6, &high[2]);
  return Scalar::from_integer(int64, Scalar::load(int64, high.data()).integer() >> 16);
}

std::vector<std::byte> stored_element(DType type, Scalar value) {
  std::array<std::byte, 8> bytes{};
  value.cast(data_type(type)).store(bytes.data());
  return {bytes.begin(), bytes.begin() + stored_bytes(type, 1)};
}

}  // namespace weft::tosa
