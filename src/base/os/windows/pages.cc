#include "base/os/pages.h"

#include "base/os/windows/win32.h"

namespace weft::os {

// Huge pages need a privilege that users do not have.
std::byte* map_pages(size_t size, size_t) {
  return static_cast<std::byte*>(VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void unmap_pages(std::span<std::byte> block) { VirtualFree(block.data(), 0, MEM_RELEASE); }

void prefer_huge_pages(std::span<std::byte>, bool) {}

void fault_in(std::span<std::byte>) {}

}  // namespace weft::os
