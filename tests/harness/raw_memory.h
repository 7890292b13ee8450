// Memory below operator new. Each folder of os/ implements this for some systems.
#pragma once

#include <cstddef>
#include <span>

namespace weft::harness {

// Null if there is no room.
void* allocate_raw(size_t size, size_t alignment);
void free_raw(void* block);

size_t page_size();
// Touching these pages of os::map_pages then ends the process.
void forbid_access(std::span<std::byte> pages);
// Without crashing if it is not.
bool is_readable(const std::byte* address);

}  // namespace weft::harness
