#include "differential/guard_pages.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "base/arithmetic.h"
#include "base/os/pages.h"
#include "harness/raw_memory.h"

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
  const size_t page = harness::page_size();
  const size_t usable = round_up(size, page);
  std::byte* start = os::map_pages(usable + 2 * page);
  if (start == nullptr) {
    std::perror("no room for a guarded block");
    std::abort();
  }
  const std::span whole(start, usable + 2 * page);
  harness::forbid_access(whole.first(page));
  harness::forbid_access(whole.last(page));
  void* block = &whole[guard == Guard::before ? page : page + usable - round_up(size, alignment)];
  const std::scoped_lock lock(mappings().mutex);
  mappings().by_block.emplace(block, whole);
  return block;
}

bool free_guarded(void* block) {
  const std::scoped_lock lock(mappings().mutex);
  const auto entry = mappings().by_block.extract(block);
  if (entry) os::unmap_pages(entry.mapped());
  return !entry.empty();
}

GuardedAllocations::GuardedAllocations(Guard guard) { guard_in_force = guard; }
GuardedAllocations::~GuardedAllocations() { guard_in_force.reset(); }

void* GuardedAllocations::allocate(size_t size, size_t alignment) {
  return guard_in_force ? allocate_guarded(size, alignment, *guard_in_force) : nullptr;
}

}  // namespace weft::differential
