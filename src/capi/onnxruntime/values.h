// Tensors, and the descriptions of their types. No value is anything else.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "capi/onnxruntime/memory.h"
#include "weft/descriptor.h"

namespace weft::ort {

// Copies share the data, as a binding does with the values that it is given.
struct Value {
  Value(Allocator& allocator, const OperandDescriptor& descriptor);
  Value(OperandDescriptor descriptor, std::span<std::byte> bytes, std::shared_ptr<void> owner = {})
      : descriptor(std::move(descriptor)), bytes(bytes), owner(std::move(owner)) {}

  OperandDescriptor descriptor;
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;  // Null if the program keeps the data.
};

// Both an OrtTypeInfo and an OrtTensorTypeAndShapeInfo.
struct TensorInfo {
  TensorInfo() = default;
  explicit TensorInfo(const OperandDescriptor& descriptor);
  explicit TensorInfo(const Port& port);

  int element_type = 0;
  bool has_shape = true;
  std::vector<int64_t> sizes;      // -1 where dynamic.
  std::vector<std::string> names;  // Of each.
};

}  // namespace weft::ort
