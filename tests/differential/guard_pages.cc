#include "differential/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "base/arithmetic.h"

namespace weft::differential {
namespace {

struct Mappings {
  std::mutex mutex;
  std::map<void*, std::span<std::byte>> by_block;
};

// Never destroyed, since blocks are freed until the program ends.
Mappings& mappings() {
  static auto* all = new Mappings;
  return *all;
}

thread_local std::optional<Guard> guard_in_force;

}  // namespace

void* allocate_guarded(size_t size, size_t alignment, Guard guard) {
  const size_t page = getpagesize();
  const size_t usable = round_up(size, page);
  void* start = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    std::perror("no room for a guarded block");
    std::abort();
  }
  const std::span whole(static_cast<std::byte*>(start), usable + 2 * page);
  mprotect(&whole[page], usable, PROT_READ | PROT_WRITE);
  void* block = &whole[guard == Guard::before ? page : page + usable - round_up(size, alignment)];
  const std::scoped_lock lock(mappings().mutex);
  mappings().by_block.emplace(block, whole);
  return block;
}

bool free_guarded(void* block) {
  const std::scoped_lock lock(mappings().mutex);
  const auto entry = mappings().by_block.extract(block);
  if (entry) munmap(entry.mapped().data(), entry.mapped().size());
  return !entry.empty();
}

GuardedAllocations::GuardedAllocations(Guard guard) { guard_in_force = guard; }
GuardedAllocations::~GuardedAllocations() { guard_in_force.reset(); }

void* GuardedAllocations::allocate(size_t size, size_t alignment) {
  return guard_in_force ? allocate_guarded(size, alignment, *guard_in_force) : nullptr;
}

}  // namespace weft::differential
