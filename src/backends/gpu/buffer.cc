#include "backends/gpu/buffer.h"

namespace weft::gpu {

DeviceBuffer::DeviceBuffer(Device& device, size_t bytes) : device_(device), bytes_(bytes) {
  if (bytes == 0) return;
  memory_ = device.allocate(bytes, Placement::device);
  device.clear(address(), bytes);
  device.finish();
}

DeviceBuffer::DeviceBuffer(Device& device, std::unique_ptr<Allocation> borrowed, size_t bytes)
    : device_(device),
      bytes_(bytes),
      memory_(std::move(borrowed)),
      is_aligned_(reinterpret_cast<uintptr_t>(device.pointer_to(address())) % vector_bytes == 0),
      is_shared_(true) {}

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
  if (!is_copy_current_ || is_shared_) read(host_copy_.bytes());
  is_copy_current_ = true;
  return host_copy_.bytes();
}

void DeviceBuffer::copy(size_t to, const Buffer& source, size_t from, size_t bytes) {
  if (bytes == 0) return;
  mark_changed();
  device_.copy(address(to), static_cast<const DeviceBuffer&>(source).address(from), bytes);
}

void DeviceBuffer::clear(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  mark_changed();
  device_.clear(address(offset), bytes);
}

void DeviceBuffer::mark_shared() {
  const std::scoped_lock lock(mutex_);
  is_shared_ = true;
}

void DeviceBuffer::mark_changed() {
  const std::scoped_lock lock(mutex_);
  is_copy_current_ = false;
}

}  // namespace weft::gpu
