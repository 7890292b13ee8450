#include "budget.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <optional>

#include "base/budget.h"

namespace {

constexpr size_t budget_bytes = 4 << 20;  // In all, whether or not they are freed.
constexpr size_t bytes_for_a_step = 256;

thread_local std::optional<size_t> bytes_left;

bool spend(size_t bytes) {
  if (!bytes_left) return true;
  const bool affordable = bytes <= *bytes_left;
  *bytes_left -= std::min(bytes, *bytes_left);
  return affordable;
}

}  // namespace

void weft::fuzz::run_within_budget(FunctionRef<void()> body) {
  const auto step = [] {
    if (!spend(bytes_for_a_step)) throw std::bad_alloc();
  };
  const Interruptible scope(step);
  bytes_left = budget_bytes;
  try {
    body();
  } catch (const std::bad_alloc&) {
    if (bytes_left != 0) throw;
  }
  bytes_left.reset();
}

// The linker puts these before the real ones, which stay AddressSanitizer's.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* __real__Znwm(size_t size);
void* __wrap__Znwm(size_t size) {  // operator new
  if (!spend(size)) throw std::bad_alloc();
  return __real__Znwm(size);
}

void* __real_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset);
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (spend(size)) return __real_mmap(address, size, protection, flags, file, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
