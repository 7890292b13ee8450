// What the generator needs to know about a device.
#pragma once

#include <cstddef>
#include <cstdint>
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

}  // namespace weft::gpu
