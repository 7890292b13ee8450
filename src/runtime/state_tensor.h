// A dense tensor of state, where its backend works: in the host's memory, or on a device.
#pragma once

#include "backends/backend.h"
#include "base/host_tensor.h"

namespace weft::runtime {

// It keeps its memory when it shrinks.
class StateTensor {
 public:
  explicit StateTensor(Backend& backend) : backend_(&backend) {}

  // New memory holds zeros.
  void resize(const OperandDescriptor& descriptor);

  Backend& backend() const { return *backend_; }
  const OperandDescriptor& descriptor() const { return descriptor_; }
  // One of these two is null.
  std::byte* data() const { return memory_.data(); }
  Buffer* buffer() const { return buffer_.get(); }

  // Of all its bytes.
  void write(const std::byte* from);
  void read(std::byte* to) const;

  // These two are done once `finish` returns.
  void copy(size_t to, const StateTensor& source, size_t from, size_t bytes);
  void clear(size_t offset, size_t bytes);
  void finish();

 private:
  Backend* backend_;
  OperandDescriptor descriptor_;
  Memory memory_;
  std::unique_ptr<Buffer> buffer_;
  std::optional<size_t> capacity_;
};

}  // namespace weft::runtime
