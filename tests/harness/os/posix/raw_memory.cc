#include "harness/raw_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"

namespace weft::harness {

void* allocate_raw(size_t size, size_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}

void free_raw(void* block) { std::free(block); }

size_t page_size() { return getpagesize(); }

void forbid_access(std::span<std::byte> pages) { mprotect(pages.data(), pages.size(), PROT_NONE); }

// The system refuses to read what a program would crash on.
bool is_readable(const std::byte* address) {
  std::array<int, 2> ends{};
  ensure(pipe(ends.data()) == 0, "a pipe can be made");
  const bool was_read = write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return was_read;
}

}  // namespace weft::harness
