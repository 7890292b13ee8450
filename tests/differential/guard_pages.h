// Memory beside a page that cannot be touched, so that a kernel that strays by one element is stopped.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::differential {

enum class Guard : uint8_t { before, after };

// With the guard after it, the block ends at the guard if its size is a multiple of its alignment.
void* allocate_guarded(size_t size, size_t alignment, Guard guard);
// False, and nothing is done, unless allocate_guarded gave it.
bool free_guarded(void* block);

// While one lives, this thread's aligned allocations are guarded. Every weft::Memory below 2 MiB is one of those.
class GuardedAllocations {
 public:
  explicit GuardedAllocations(Guard guard);
  GuardedAllocations(const GuardedAllocations&) = delete;
  GuardedAllocations& operator=(const GuardedAllocations&) = delete;
  ~GuardedAllocations();

  // For operator new. Null if none lives.
  static void* allocate(size_t size, size_t alignment);
};

}  // namespace weft::differential
