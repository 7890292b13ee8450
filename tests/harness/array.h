// The elements of a tensor, in the test's own memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/scalar.h"
#include "weft/descriptor.h"
#include "weft/number.h"

namespace weft::harness {

struct Array {
  // Zeros.
  explicit Array(const OperandDescriptor& descriptor) : descriptor(descriptor), bytes(descriptor.byte_length()) {}
  // One element stands for all.
  Array(DataType type, const std::vector<int64_t>& shape, const std::vector<Number>& elements);

  DataType type() const { return descriptor.data_type; }
  int64_t size() const { return descriptor.element_count(); }
  Scalar operator[](int64_t index) const;
  // Casts the value to the array's type.
  void set(int64_t index, Scalar value);

  OperandDescriptor descriptor;
  std::vector<std::byte> bytes;
};

// How many steps of their type lie between two values. Zeros of either sign are equal; NaN is equal to NaN, and
// infinitely far from everything else.
double ulp_distance(Scalar a, Scalar b);

}  // namespace weft::harness
