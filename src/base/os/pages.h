// Memory by whole pages, which are filled with zeros when they are first touched.
#pragma once

#include <cstddef>
#include <span>

namespace weft::os {

// Null if there is no room. It is aligned to a page, and where the system has huge pages, to `alignment`.
std::byte* map_pages(size_t size, size_t alignment = 1);
void unmap_pages(std::span<std::byte> block);

// Hints, which only Linux takes.
void prefer_huge_pages(std::span<std::byte> block, bool prefers);
void fault_in(std::span<std::byte> block);

}  // namespace weft::os
