#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/error.h"
#include "base/pages.h"
#include "base/workers.h"

namespace weft {
namespace {

// Maps a huge page too many and gives back the ends, which leaves the block aligned to one.
std::byte* map_aligned(size_t size) {
  if (size > PTRDIFF_MAX / 2) return nullptr;  // Rounding it up could overflow.
  const size_t length = round_up(size, sysconf(_SC_PAGESIZE));
  void* mapping = mmap(nullptr, length + Memory::huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapping) % Memory::huge_page;
  std::byte* block = static_cast<std::byte*>(mapping) + before;
  if (before > 0) munmap(mapping, before);
  munmap(block + length, Memory::huge_page - before);
#ifdef MADV_HUGEPAGE
  madvise(block, length, MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace

void fault_in_small_pages([[maybe_unused]] std::span<std::byte> block, [[maybe_unused]] Workers* workers) {
#ifdef MADV_POPULATE_WRITE
  if (block.size() < Memory::huge_page) return;
  madvise(block.data(), block.size(), MADV_NOHUGEPAGE);
  if (workers == nullptr) {
    madvise(block.data(), block.size(), MADV_POPULATE_WRITE);
  } else {
    constexpr size_t piece = Memory::huge_page / 4;
    workers->for_each(divide_up(std::ssize(block), piece), [&](int64_t index, int) {
      madvise(&block[index * piece], std::min(piece, block.size() - index * piece), MADV_POPULATE_WRITE);
    });
  }
  madvise(block.data(), block.size(), MADV_HUGEPAGE);
#endif
}

Memory::Memory(size_t size) : size_(size), budget_(WithinBudget::current()) {
  if (budget_) budget_->take(size);
  if (size >= huge_page) {
    data_ = map_aligned(size);
  } else {
    data_ = static_cast<std::byte*>(operator new(size, std::align_val_t{alignment}, std::nothrow));
    if (data_ != nullptr) std::memset(data_, 0, size);
  }
  if (data_ != nullptr) return;
  if (budget_) budget_->give_back(size);
  fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
}

void Memory::reserve(size_t size) {
  if (data_ != nullptr && size_ >= size) return;
  const size_t margin = size_ == 0 ? 0 : size / 4;
  *this = {};
  *this = Memory(size + margin);
}

Memory::~Memory() {
  if (budget_) budget_->give_back(size_);
  if (size_ >= huge_page) {
    munmap(data_, size_);
  } else {
    operator delete(data_, std::align_val_t{alignment});
  }
}

}  // namespace weft
