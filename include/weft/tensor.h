// Data that graphs read and write.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "weft/descriptor.h"
#include "weft/export.h"

namespace weft {

struct TensorUsage {
  bool readable = false;
  bool writable = false;
};

// Made by a Context. Copies are handles to the same tensor.
class WEFT_API Tensor {
 public:
  // An empty handle, to be set later. Using it throws.
  Tensor() = default;
  explicit operator bool() const { return state_ != nullptr; }

  const OperandDescriptor& descriptor() const;
  bool readable() const;
  bool writable() const;
  bool constant() const;

  // A readable tensor's elements, without a copy. Valid until the tensor is destroyed. On a GPU they are a copy, which
  // each call brings up to date.
  std::span<const std::byte> bytes() const;
  // Where a readable, writable tensor's elements lie on a CUDA device, for another library. Valid as long.
  void* device_pointer() const;

  // Releases the memory now, rather than with the last handle.
  void destroy();

  struct State;  // Opaque.

 private:
  friend struct Access;
  explicit Tensor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// A tensor under the name of an input or output. It does not own the name.
struct NamedTensor {
  std::string_view name;
  Tensor tensor;
};

}  // namespace weft
