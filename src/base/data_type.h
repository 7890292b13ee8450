// Facts about element types, and sets of them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "weft/data_type.h"

namespace weft {

inline constexpr std::array all_data_types{float32, float16,  int32,   uint32,        int64,      uint64,
                                           int8,    uint8,    int4,    uint4,         boolean,    int16,
                                           uint16,  bfloat16, float64, float8_e4m3fn, float8_e5m2};

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= 1U << static_cast<int>(type);
  }

  constexpr bool contains(DataType type) const { return ((bits_ >> static_cast<int>(type)) & 1U) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }
  friend constexpr TypeSet operator&(TypeSet a, TypeSet b) {
    a.bits_ &= b.bits_;
    return a;
  }
  bool operator==(const TypeSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

// "float32, float16 or int8"
std::string to_string(TypeSet types);

inline constexpr TypeSet float8_types{float8_e4m3fn, float8_e5m2};
inline constexpr TypeSet float_types = TypeSet{float16, bfloat16, float32, float64} | float8_types;
inline constexpr TypeSet signed_types{int4, int8, int16, int32, int64};
inline constexpr TypeSet unsigned_types{uint4, uint8, uint16, uint32, uint64};
inline constexpr TypeSet integer_types = signed_types | unsigned_types;
inline constexpr TypeSet number_types = float_types | integer_types;
inline constexpr TypeSet any_type = number_types | TypeSet{boolean};

constexpr bool is_float(DataType type) { return float_types.contains(type); }
constexpr bool is_signed_integer(DataType type) { return signed_types.contains(type); }
// Stored in 8 or 16 bits and computed as float32.
constexpr bool is_narrow_float(DataType type) { return is_float(type) && type != float32 && type != float64; }

constexpr int bit_width(DataType type) {
  if (TypeSet{int4, uint4}.contains(type)) return 4;
  if ((TypeSet{boolean, int8, uint8} | float8_types).contains(type)) return 8;
  if (TypeSet{int16, uint16, float16, bfloat16}.contains(type)) return 16;
  return TypeSet{int32, uint32, float32}.contains(type) ? 32 : 64;
}

// Bytes that an element takes inside a graph. 4-bit elements are packed only at its edges.
constexpr size_t element_size(DataType type) { return (bit_width(type) + 7) / 8; }

std::optional<DataType> parse_data_type(std::string_view name);

}  // namespace weft
