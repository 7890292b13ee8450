// All that the GPU backend asks of a driver.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/traits.h"

namespace weft::gpu {

class Allocation;

struct Address {
  const Allocation* allocation = nullptr;  // Null for what has no elements.
  uint64_t id = 0;                         // Of that memory. It outlasts the allocation, and so can still be compared.
  int64_t offset = 0;  // In bytes. A kernel's argument may start outside, if no element that it reads does.

  bool operator==(const Address& other) const { return id == other.id && offset == other.offset; }
};

// A device makes these, and takes only its own.
class Allocation {
 public:
  virtual ~Allocation() = default;

  Address address(size_t offset = 0) const { return {this, id_, static_cast<int64_t>(offset)}; }
  // Its bytes, if the host can read them where they are once the device has finished.
  virtual std::byte* on_host() const { return nullptr; }

 protected:
  // Borrowed memory is known by its address, so a recording is not changed for the same tensor in a new wrapper.
  void identify_by(const void* pointer) { id_ = reinterpret_cast<uintptr_t>(pointer) | uint64_t{1} << 63; }

 private:
  static uint64_t next_id() {
    static std::atomic<uint64_t> count = 0;
    return ++count;
  }

  uint64_t id_ = next_id();
};

// Kernels write the host's memory slowly, but for a few bytes that is quicker than a copy afterwards.
enum class Placement : uint8_t { device, host_if_possible };

class Kernel {
 public:
  virtual ~Kernel() = default;

  int group_size = max_group_size;  // The most for which a unit has registers.
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::vector<Address> pointers;
  std::vector<int64_t> numbers;
  int64_t groups = 0;
  int threads = 0;
  size_t shared_bytes = 0;  // Of its SHARED_BLOCK.

  bool operator==(const Launch&) const = default;
};

// Launches, ready to be queued together. Their memory must be there whenever it is replayed.
class Recording {
 public:
  virtual ~Recording() = default;

  // Takes these in place of those that it had. It is quick where they differ in a few arguments.
  virtual void set(std::vector<Launch> launches) = 0;
  virtual void replay() = 0;
};

// Any thread may use it. What one thread queues runs in order, and its memory must stay until `finish` returns.
class Device {
 public:
  virtual ~Device() = default;

  virtual const std::string& name() const = 0;
  // Names the device, driver, compiler, options and prelude: all that a binary depends on beside its source.
  virtual const std::string& compiler_identity() const = 0;
  virtual const Traits& traits() const = 0;

  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Kernel> load(std::string_view binary) = 0;

  // Aligned for any load. Throws ErrorKind::out_of_memory if the device is full. `bytes` is not 0, here or below.
  virtual std::unique_ptr<Allocation> allocate(size_t bytes, Placement placement) = 0;
  // Memory on this device that another library owns, and an address as such a library takes it. Both are null if the
  // device's memory has no addresses.
  virtual std::unique_ptr<Allocation> borrow(void* /*pointer*/, size_t /*bytes*/) { return nullptr; }
  virtual std::byte* pointer_to(Address /*address*/) { return nullptr; }

  virtual void clear(Address start, size_t bytes) = 0;
  virtual void write(Address to, std::span<const std::byte> bytes) = 0;
  virtual void read(Address from, std::span<std::byte> bytes) = 0;
  virtual void copy(Address to, Address from, size_t bytes) = 0;

  // An empty one.
  virtual std::unique_ptr<Recording> record() = 0;
  virtual void finish() = 0;
};

// Runs them once, and waits.
inline void run_once(Device& device, std::vector<Launch> launches) {
  const std::unique_ptr<Recording> recording = device.record();
  recording->set(std::move(launches));
  recording->replay();
  device.finish();
}

}  // namespace weft::gpu
