// One tensor of state, with room to grow along one axis.
#pragma once

#include "runtime/state_tensor.h"

namespace weft::runtime {

// A dense tensor whose size along `axis` is its capacity. It holds zeros from its length on.
class StateBuffer {
 public:
  explicit StateBuffer(Backend& backend) : tensor_(backend) {}
  // Zeros, with no room to spare. A negative axis is none, and the length is then 0.
  StateBuffer(Backend& backend, const OperandDescriptor& descriptor, int axis);

  const StateTensor& tensor() const { return tensor_; }
  const OperandDescriptor& descriptor() const { return tensor_.descriptor(); }
  void write(const std::byte* all) { tensor_.write(all); }
  int64_t length() const { return length_; }
  int64_t capacity() const { return axis_ < 0 ? 0 : tensor_.descriptor().shape[axis_]; }
  // Whether any of these bytes lie before the length.
  bool is_in_use(size_t offset, size_t bytes) const;

  // With another capacity, which is at least the length.
  StateBuffer with_capacity(int64_t capacity) const;
  // What has been written up to `length` is now in use.
  void extend(int64_t length) { length_ = length; }
  // Zeroes the positions from `begin` to `end`. The length is then `begin`.
  void erase(int64_t begin, int64_t end);
  // Takes the whole of `next`, and leaves it the old memory.
  void exchange(StateTensor& next);

  // Entry i along `axis` becomes what entry indices[i] was. The first is in place, and needs as many indices as
  // entries, and `scratch` of scratch_bytes(axis).
  void permute(int axis, std::span<const int64_t> indices, StateTensor& scratch);
  StateBuffer gathered(int axis, std::span<const int64_t> indices) const;
  size_t scratch_bytes(int axis) const;

 private:
  StateTensor tensor_;
  int axis_ = -1;
  int64_t length_ = 0;
};

}  // namespace weft::runtime
