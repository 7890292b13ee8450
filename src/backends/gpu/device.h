// All that the GPU backend asks of a driver.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/traits.h"

namespace weft::gpu {

// A device makes these, and takes only its own.
class Allocation {
 public:
  virtual ~Allocation() = default;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
};

struct Address {
  const Allocation* allocation = nullptr;  // Null for what has no elements.
  int64_t offset = 0;  // In bytes. A kernel's argument may start outside, if no element that it reads does.
};

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  std::vector<Address> pointers;
  std::vector<int64_t> numbers;
  int64_t groups = 0;
  int threads = 0;
};

// Launches, ready to be queued together. Their kernels and memory must outlive it.
class Recording {
 public:
  virtual ~Recording() = default;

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
  virtual std::unique_ptr<Allocation> allocate(size_t bytes) = 0;
  virtual void clear(const Allocation& allocation, size_t bytes) = 0;
  virtual void write(Address to, std::span<const std::byte> bytes) = 0;
  virtual void read(Address from, std::span<std::byte> bytes) = 0;
  virtual void copy(Address to, Address from, size_t bytes) = 0;

  virtual std::unique_ptr<Recording> record(std::span<const Launch> launches) = 0;
  virtual void finish() = 0;
};

}  // namespace weft::gpu
