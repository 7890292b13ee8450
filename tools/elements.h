// A tensor's elements, whatever their type.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>

#include "base/constant.h"
#include "weft/model.h"
#include "weft/quantization.h"

namespace weft::tools {

class Elements {
 public:
  // Both must outlive it.
  Elements(const OperandDescriptor& descriptor, std::span<const std::byte> bytes)
      : descriptor_(descriptor), type_(descriptor.data_type), bytes_(bytes) {}

  const OperandDescriptor& descriptor() const { return descriptor_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // 4-bit elements too, which lie two to a byte.
  Scalar operator[](int64_t index) const {
    if (bit_width(type_) != 4) return Scalar::load(type_, bytes_.data(), index);
    return Scalar::from_integer(type_, std::to_integer<int>(bytes_[index / 2]) >> (index % 2 * 4));
  }

  double real(int64_t index) const {
    if (type_ != float32) return (*this)[index].real();
    float number = 0;
    std::memcpy(&number, &bytes_[index * sizeof number], sizeof number);
    return number;
  }

 private:
  const OperandDescriptor& descriptor_;
  DataType type_;
  std::span<const std::byte> bytes_;
};

// How a port stores real numbers.
struct Encoding {
  DataType type = float32;
  std::optional<Quantization> quantization{};
};

std::optional<Quantization> quantization_of(const Model& model, const std::string& port);

// The same real numbers, as nearly as `to` can hold them.
Constant recoded(const Constant& array, const std::optional<Quantization>& from, const Encoding& to);

}  // namespace weft::tools
