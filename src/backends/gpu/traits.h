// What the generator of kernels needs to know about a device.
#pragma once

#include <cstdint>
#include <optional>

#include "base/data_type.h"

namespace weft::gpu {

// Every kernel's groups have this many threads at most.
inline constexpr int max_group_size = 256;
// Threads that work in step. On a device with another number, it only shapes how they share out a block.
inline constexpr int warp_size = 32;
// The most that one load takes.
inline constexpr int vector_bytes = 16;

struct Traits {
  int units = 1;                        // Processors, each of which runs whole groups.
  size_t shared_bytes = 32 << 10;       // For one group,
  size_t unit_shared_bytes = 64 << 10;  // and for all on a unit.
  int group_size = max_group_size;
  int most_sums = 64;            // That a thread can keep in registers.
  size_t argument_bytes = 4096;  // Of one kernel.
  bool has_float64 = true;
  bool has_shuffles = false;      // Within a warp.
  bool has_async_copies = false;  // Into shared memory, past the registers.
  TypeSet tensor_core_types{};

  // Tests and tuning change the rest, to reach every kind of kernel with small tensors.
  double largest_short_index = INT32_MAX - (1 << 20);  // Leaves room for the threads past the end.
  double least_specialised_work = 1 << 14;
  // Every matmul that can be tiled takes the tiling of this number, counting round and round those that fit.
  std::optional<int> tiling{};
  // Every step that can be split is, into this many.
  std::optional<int> splits{};
};

}  // namespace weft::gpu
