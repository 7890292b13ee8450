// Allocators, and the descriptions of where memory lies. All of it is the host's.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace weft::ort {

struct MemoryInfo {
  std::string name = "Cpu";
  int allocator_type = 0;
  int device_id = 0;
  int memory_type = 0;

  bool operator==(const MemoryInfo&) const = default;
};

// A program may read these fields, or give an allocator of its own, whose version says how many it has.
struct Allocator {
  uint32_t version;
  void* (*allocate)(Allocator* self, size_t size);
  void (*free)(Allocator* self, void* block);
  const MemoryInfo* (*info)(const Allocator* self);
  void* (*reserve)(Allocator* self, size_t size);
  void* later[8];
};

const MemoryInfo& host_memory();
Allocator& default_allocator();

struct FreeBlock {
  Allocator* allocator = nullptr;  // Null if the block is not owned.
  void operator()(void* block) const {
    if (allocator != nullptr) allocator->free(allocator, block);
  }
};
template <class T>
using Block = std::unique_ptr<T, FreeBlock>;

// Not initialised. It throws if there is no memory.
void* allocate_bytes(Allocator& allocator, size_t size);
template <class T>
Block<T> allocate(Allocator& allocator, size_t count) {
  return {static_cast<T*>(allocate_bytes(allocator, count * sizeof(T))), {&allocator}};
}

// With a terminating zero.
Block<char> copy_text(Allocator& allocator, std::string_view text);
// An array of such, each of which the caller frees. Null if there are none.
char** copy_texts(Allocator& allocator, std::span<const std::string_view> texts);

}  // namespace weft::ort
