// Dense, row-major tensors in the host's memory, aligned for their elements. 4-bit elements are packed.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "base/memory.h"
#include "base/scalar.h"
#include "weft/descriptor.h"

namespace weft {

struct TensorView {
  const OperandDescriptor* descriptor = nullptr;
  const void* data = nullptr;

  template <class T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data), descriptor->byte_length() / sizeof(T)};
  }
  // Not for 4-bit types.
  Scalar element(int64_t index) const { return Scalar::load(descriptor->data_type, data, index); }
};

// Keeps its memory when it shrinks, so that one which is used again and again seldom allocates.
class HostTensor {
 public:
  // The contents are then unspecified.
  void resize(const OperandDescriptor& descriptor) {
    if (data() != nullptr && descriptor == descriptor_) return;
    memory_.reserve(descriptor.byte_length());
    descriptor_ = descriptor;
  }
  // Adds `count` rows at the end of the first axis, which `rows` holds. The capacity doubles as it must.
  void append(int64_t count, std::span<const std::byte> rows) {
    const size_t used = descriptor_.byte_length();
    if (used + rows.size() > memory_.size()) {
      Memory larger(std::max(2 * used, used + rows.size()));
      std::copy_n(data(), used, larger.data());
      memory_ = std::move(larger);
    }
    std::copy_n(rows.data(), rows.size(), data() + used);
    descriptor_.shape[0] += count;
  }
  void assign(TensorView source) {
    resize(*source.descriptor);
    // With libstdc++ 12, ranges::copy would take a byte at a time.
    std::copy_n(static_cast<const std::byte*>(source.data), descriptor_.byte_length(), data());
  }

  const OperandDescriptor& descriptor() const { return descriptor_; }
  std::byte* data() const { return memory_.data(); }
  template <class T>
  std::span<T> elements() const {
    return {memory_.as<T>(), descriptor_.byte_length() / sizeof(T)};
  }
  // Valid until this tensor is resized or moved.
  TensorView view() const { return {&descriptor_, data()}; }

 private:
  OperandDescriptor descriptor_;
  Memory memory_;
};

// Scratch memory that a host op finds again when it is repeated, so that only its first run allocates.
class Workspace {
 public:
  // Made at the first call. Every call must name the same type.
  template <class Scratch>
  Scratch& as() {
    if (!scratch_) scratch_ = {new Scratch(), [](void* scratch) { delete static_cast<Scratch*>(scratch); }};
    return *static_cast<Scratch*>(scratch_.get());
  }

 private:
  std::unique_ptr<void, void (*)(void*)> scratch_{nullptr, nullptr};
};

}  // namespace weft
