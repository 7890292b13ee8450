#include "base/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "base/arithmetic.h"

namespace weft::os {

// Maps `alignment` too much and gives back the ends.
std::byte* map_pages(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX / 2) return nullptr;  // Rounding it up could overflow.
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t length = round_up(size, page);
  const size_t spare = alignment > page ? alignment : 0;
  void* mapping = mmap(nullptr, length + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapping) % alignment;
  std::byte* block = static_cast<std::byte*>(mapping) + before;
  if (before > 0) munmap(mapping, before);
  if (spare > before) munmap(block + length, spare - before);
  return block;
}

void unmap_pages(std::span<std::byte> block) { munmap(block.data(), block.size()); }

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> block, [[maybe_unused]] bool prefers) {
#ifdef __linux__
  madvise(block.data(), block.size(), prefers ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

void fault_in([[maybe_unused]] std::span<std::byte> block) {
#ifdef __linux__
  constexpr int populate_write = 23;  // Since Linux 5.14, and so not in the headers that wheels are built with.
  madvise(block.data(), block.size(), populate_write);
#endif
}

}  // namespace weft::os
