#include "backends/gpu/buffer.h"

namespace weft::gpu {

DeviceBuffer::DeviceBuffer(Device& device, size_t bytes) : device_(device), bytes_(bytes) {
  if (bytes == 0) return;
  memory_ = device.allocate(bytes);
  device.clear(*memory_, bytes);
  device.finish();
}

void DeviceBuffer::write(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  mark_changed();
  device_.write(address(), bytes);
  device_.finish();
}

void DeviceBuffer::read(std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  device_.read(address(), bytes);
  device_.finish();
}

std::span<const std::byte> DeviceBuffer::on_host() {
  const std::scoped_lock lock(mutex_);
  if (host_copy_.size() != bytes_) host_copy_ = Memory(bytes_);
  if (!is_copy_current_) read(host_copy_.bytes());
  is_copy_current_ = true;
  return host_copy_.bytes();
}

void DeviceBuffer::mark_changed() {
  const std::scoped_lock lock(mutex_);
  is_copy_current_ = false;
}

}  // namespace weft::gpu
