// All that the GPU backend asks of a driver.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::gpu {

// How a group of threads computes a block of a matmul. Each number is a power of two, and all but `slices` are 4 or
// more.
struct Tiling {
  int rows = 0;
  int columns = 0;
  int thread_rows = 0;  // The sums that one thread keeps in registers.
  int thread_columns = 0;
  int slices = 1;  // Teams of threads that share out the reduced loops, so that a small matmul still fills a device.
  int depth = 0;   // The terms that each team takes from one load.

  int threads() const { return rows / thread_rows * (columns / thread_columns) * slices; }
  bool operator==(const Tiling&) const = default;
};

// Every kernel's groups have this many threads at most.
inline constexpr int max_group_size = 256;

// What the generator needs to know about a device.
struct Traits {
  int units = 1;  // Processors, each of which runs whole groups.
  size_t shared_bytes = 32 << 10;
  bool has_float64 = true;
  size_t argument_bytes = 4096;  // Of one kernel.

  // Tests and tuning change the rest, to reach every kind of kernel with small tensors.
  double largest_short_index = INT32_MAX - (1 << 20);  // Leaves room for the threads past the end.
  double least_specialised_work = 1 << 14;
  std::vector<Tiling> tilings{};  // If there are any, every matmul of a type that can be tiled takes one.
};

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
