#include "harness/raw_memory.h"

#include <malloc.h>

#include "base/os/windows/win32.h"

namespace weft::harness {

void* allocate_raw(size_t size, size_t alignment) { return _aligned_malloc(size, alignment); }

void free_raw(void* block) { _aligned_free(block); }

size_t page_size() { return 4096; }

void forbid_access(std::span<std::byte> pages) { VirtualFree(pages.data(), pages.size(), MEM_DECOMMIT); }

bool is_readable(const std::byte* address) {
  MEMORY_BASIC_INFORMATION region{};
  return VirtualQuery(address, &region, sizeof region) != 0 && region.State == MEM_COMMIT;
}

}  // namespace weft::harness
