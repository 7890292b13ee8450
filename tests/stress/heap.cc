#include "stress/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/arithmetic.h"

namespace weft::stress {
namespace {

std::atomic<int64_t> held;
// A pool's workers allocate nothing, so only one thread at a time asks it.
std::atomic<Shortage*> watching;

bool is_refused() {
  Shortage* shortage = watching;
  return shortage != nullptr && shortage->refuses_next();
}

// What malloc gives for one size varies, so each block ends with the size that was asked for.
std::byte* footer_of(void* block) {
  return static_cast<std::byte*>(block) + malloc_usable_size(block) - sizeof(size_t);
}

void* take(size_t size, std::align_val_t alignment = std::align_val_t{__STDCPP_DEFAULT_NEW_ALIGNMENT__}) noexcept {
  void* block = nullptr;
  if (is_refused() || posix_memalign(&block, static_cast<size_t>(alignment), size + sizeof size) != 0) return nullptr;
  std::memcpy(footer_of(block), &size, sizeof size);
  held += static_cast<int64_t>(size);
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void give_back(void* block) noexcept {
  if (block == nullptr) return;
  size_t size = 0;
  std::memcpy(&size, footer_of(block), sizeof size);
  held -= static_cast<int64_t>(size);
  std::free(block);
}

}  // namespace

int64_t bytes_held() { return held; }

Shortage::Watch::Watch(Shortage& shortage) { watching = &shortage; }
Shortage::Watch::~Watch() { watching = nullptr; }

// The linker puts these before the real ones.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* __real_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset);
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (is_refused()) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* mapping = __real_mmap(address, size, protection, flags, file, offset);
  if (mapping != MAP_FAILED) held += round_up(size, getpagesize());
  return mapping;
}

int __real_munmap(void* address, size_t size);
int __wrap_munmap(void* address, size_t size) {
  held -= round_up(size, getpagesize());
  return __real_munmap(address, size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace weft::stress

// The other forms call these.
void* operator new(size_t size) { return weft::stress::or_throw(weft::stress::take(size)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return weft::stress::or_throw(weft::stress::take(size, alignment));
}
void operator delete(void* block) noexcept { weft::stress::give_back(block); }
void operator delete(void* block, size_t) noexcept { weft::stress::give_back(block); }
void operator delete(void* block, std::align_val_t) noexcept { weft::stress::give_back(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { weft::stress::give_back(block); }
