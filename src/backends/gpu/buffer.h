// A tensor that stays on the device between dispatches.
#pragma once

#include <mutex>

#include "backends/backend.h"
#include "backends/gpu/device.h"
#include "base/memory.h"

namespace weft::gpu {

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(Device& device, size_t bytes);

  Address address() const { return {memory_.get()}; }

  void write(std::span<const std::byte> bytes) override;
  void read(std::span<std::byte> bytes) const override;
  std::span<const std::byte> on_host() override;
  // Says that a run is about to write to it.
  void mark_changed();

 private:
  Device& device_;
  size_t bytes_;
  std::unique_ptr<Allocation> memory_;
  std::mutex mutex_;  // Several threads may read one tensor.
  Memory host_copy_;
  bool is_copy_current_ = false;
};

}  // namespace weft::gpu
