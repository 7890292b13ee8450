// A tensor that stays on the device between dispatches.
#pragma once

#include <mutex>

#include "backends/backend.h"
#include "backends/gpu/device.h"
#include "base/memory.h"

namespace weft::gpu {

class DeviceBuffer final : public Buffer {
 public:
  // Zeros.
  DeviceBuffer(Device& device, size_t bytes);
  // Another library's memory, which may change at any time.
  DeviceBuffer(Device& device, std::unique_ptr<Allocation> borrowed, size_t bytes);

  Address address(size_t offset = 0) const { return memory_ ? memory_->address(offset) : Address(); }
  // Kernels read and write whole vectors.
  bool is_aligned() const { return is_aligned_; }

  void write(std::span<const std::byte> bytes) override;
  void read(std::span<std::byte> bytes) const override;
  std::span<const std::byte> on_host() override;
  void copy(size_t to, const Buffer& source, size_t from, size_t bytes) override;
  void clear(size_t offset, size_t bytes) override;
  void finish() override { device_.finish(); }
  std::byte* device_pointer() const override { return device_.pointer_to(address()); }
  void mark_shared() override;
  // Says that a run is about to write to it.
  void mark_changed();

 private:
  Device& device_;
  size_t bytes_;
  std::unique_ptr<Allocation> memory_;
  bool is_aligned_ = true;
  std::mutex mutex_;  // Several threads may read one tensor.
  Memory host_copy_;
  bool is_copy_current_ = false;
  bool is_shared_ = false;  // With another library.
};

}  // namespace weft::gpu
