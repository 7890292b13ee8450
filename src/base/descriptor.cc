#include "weft/descriptor.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/error.h"
#include "base/limits.h"

namespace weft {

int64_t OperandDescriptor::element_count() const {
  // Zeros are left out of the product, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorKind::invalid_argument, "{} has a negative size", *this);
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > max_elements) {
      fail(ErrorKind::invalid_argument, "{} has more than {} elements", *this, max_elements);
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

size_t OperandDescriptor::byte_length() const { return (element_count() * bit_width(data_type) + 7) / 8; }

std::string to_string(const OperandDescriptor& descriptor) {
  return format("{}{}", descriptor.data_type, descriptor.shape);
}

std::string to_string(const Port& port) {
  if (!port.shape) return format("{}[...]", port.data_type);
  std::vector<std::string> sizes;
  for (const Dimension& dimension : *port.shape) {
    if (dimension.size) {
      sizes.push_back(std::to_string(*dimension.size));
    } else {
      const std::string quoted = quote(dimension.name.empty() ? "?" : dimension.name);
      sizes.push_back(quoted.substr(1, quoted.size() - 2));
    }
  }
  return format("{}{}", port.data_type, sizes);
}

}  // namespace weft
