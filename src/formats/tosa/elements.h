// TOSA's element types: sets of them, how files store them, and what they are in the IR.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "base/scalar.h"
#include "weft/tosa/op.h"

namespace weft::tosa {

class DTypes {
 public:
  constexpr DTypes() = default;
  constexpr DTypes(DType type) : bits_(1U << static_cast<int>(type)) {}

  constexpr bool contains(DType type) const { return type <= DType::fp8e5m2 && (bits_ & DTypes(type).bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypes with(DTypes others) const {
    others.bits_ |= bits_;
    return others;
  }

 private:
  uint32_t bits_ = 0;
};

constexpr DTypes operator|(DTypes a, DTypes b) { return a.with(b); }
constexpr DTypes operator|(DType a, DType b) { return DTypes(a).with(b); }

constexpr bool is_known(DType type) { return type >= DType::boolean && type <= DType::fp8e5m2; }

// int48 and the values of shapes are int64.
DataType data_type(DType type);
inline bool is_float(DType type) { return weft::is_float(data_type(type)); }

// The product of positive sizes, saturated to int64.
int64_t element_count(std::span<const int32_t> shape);
// Of `count` elements in a file.
uint64_t stored_bytes(DType type, int64_t count);

// `data` must hold the element.
Scalar load_element(DType type, std::span<const std::byte> data, int64_t index = 0);
// The bytes of one element.
std::vector<std::byte> stored_element(DType type, Scalar value);

}  // namespace weft::tosa
