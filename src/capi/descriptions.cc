#include "capi/descriptions.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/error.h"
#include "base/limits.h"
#include "capi/boundary.h"

namespace weft::capi {
namespace {

// The two lists of types are in one order.
static_assert(static_cast<int>(float8_e5m2) == WEFT_FLOAT8_E5M2 && std::size(all_data_types) == WEFT_FLOAT8_E5M2 + 1);
static_assert(max_rank <= WEFT_SHAPE_CAPACITY);

bool is_data_type(WeftDataType type) { return type >= 0 && type < std::ssize(all_data_types); }

}  // namespace

DataType to_data_type(WeftDataType type) {
  if (!is_data_type(type)) fail(ErrorKind::invalid_argument, "{} is not a WeftDataType", type);
  return static_cast<DataType>(type);
}

Dimension to_dimension(const WeftDimension& dimension) {
  const std::string name = dimension.name != nullptr ? dimension.name : "";
  if (dimension.size == WEFT_FREE) {
    return dimension.maximum == 0 ? Dimension::free(name) : Dimension::free(name, dimension.maximum);
  }
  if (!name.empty() || dimension.maximum != 0) {
    fail(ErrorKind::invalid_argument, "a dimension with a name or a maximum has the size WEFT_FREE, not {}",
         dimension.size);
  }
  return dimension.size;
}

void read_descriptor(const WeftTensor& tensor, OperandDescriptor& descriptor) {
  if (tensor.rank < 0 || tensor.rank > max_rank) {
    fail(ErrorKind::invalid_argument, "the rank is {}, but must be from 0 to {}", tensor.rank, max_rank);
  }
  descriptor.data_type = to_data_type(tensor.data_type);
  descriptor.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  descriptor.element_count();  // Refuses negative and excessive sizes.
}

OperandDescriptor to_descriptor(const WeftTensor& tensor) {
  OperandDescriptor descriptor;
  read_descriptor(tensor, descriptor);
  return descriptor;
}

void describe(const OperandDescriptor& descriptor, WeftTensor& tensor) {
  ensure(std::ssize(descriptor.shape) <= WEFT_SHAPE_CAPACITY, "a WeftTensor has room for every shape");
  tensor.data_type = static_cast<WeftDataType>(descriptor.data_type);
  tensor.rank = static_cast<int32_t>(descriptor.shape.size());
  std::ranges::copy(descriptor.shape, tensor.shape);
  tensor.byte_length = descriptor.byte_length();
}

OwnedPort::OwnedPort(Port port)
    : port_(std::move(port)),
      view_{port_.name.c_str(), static_cast<WeftDataType>(port_.data_type), WEFT_UNKNOWN_RANK, nullptr} {
  if (!port_.shape) return;
  for (const auto& [size, name, maximum] : *port_.shape) {
    shape_.push_back({size.value_or(WEFT_FREE), size || name.empty() ? nullptr : name.c_str(), maximum.value_or(0)});
  }
  view_.rank = static_cast<int32_t>(shape_.size());
  view_.shape = shape_.data();
}

}  // namespace weft::capi

using namespace weft::capi;

const char* weft_data_type_name(WeftDataType type) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals, and so end in a zero.
  return is_data_type(type) ? to_string(static_cast<weft::DataType>(type)).data() : nullptr;
}

WeftStatus weft_tensor_measure(WeftTensor* tensor) {
  return guarded([&] {
    WeftTensor& given = required(tensor, "tensor");
    describe(to_descriptor(given), given);
  });
}
