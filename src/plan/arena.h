// Offsets in one block of memory for buffers that are each needed during a range of steps.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace weft::plan {

struct Lifetime {
  size_t bytes = 0;
  int first_step = 0;
  int last_step = 0;

  bool operator==(const Lifetime&) const = default;
};

struct Arena {
  std::vector<size_t> offsets{};  // Multiples of a cache line.
  size_t bytes = 0;
};

// Which dead buffers' memory a buffer may take.
enum class Reuse { any, same_size };

// Buffers that are needed at the same step do not overlap.
Arena lay_out_arena(std::span<const Lifetime> buffers, Reuse reuse = Reuse::any);

}  // namespace weft::plan
