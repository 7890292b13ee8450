#include "base/memory.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/error.h"
#include "base/os/pages.h"
#include "base/pages.h"
#include "base/workers.h"

namespace weft {

void fault_in_small_pages(std::span<std::byte> block, Workers* workers) {
  if (block.size() < Memory::huge_page) return;
  os::prefer_huge_pages(block, false);
  if (workers == nullptr) {
    os::fault_in(block);
  } else {
    constexpr size_t piece = Memory::huge_page / 4;
    workers->for_each(divide_up(std::ssize(block), piece), [&](int64_t index, int) {
      os::fault_in(block.subspan(index * piece, std::min<size_t>(piece, block.size() - index * piece)));
    });
  }
  os::prefer_huge_pages(block, true);
}

Memory::Memory(size_t size) : size_(size), budget_(WithinBudget::current()) {
  if (budget_) budget_->take(size);
  if (size >= huge_page) {
    data_ = os::map_pages(size, huge_page);
    if (data_ != nullptr) os::prefer_huge_pages(bytes(), true);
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
    os::unmap_pages(bytes());
  } else {
    operator delete(data_, std::align_val_t{alignment});
  }
}

}  // namespace weft
