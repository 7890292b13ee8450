#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <queue>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::plan {
namespace {

// The unused stretches of an endless block. Taking the lowest that fits keeps reusing memory that is in the cache.
class FreeList {
 public:
  size_t take(size_t bytes) {
    const auto gap = std::ranges::find_if(ends_, [&](const auto& free) { return free.second - free.first >= bytes; });
    const auto [start, end] = *gap;
    ends_.erase(gap);
    if (start + bytes < end) ends_[start + bytes] = end;
    return start;
  }

  void give_back(size_t start, size_t bytes) {
    size_t end = start + bytes;
    if (const auto after = ends_.extract(end)) end = after.mapped();
    const auto next = ends_.lower_bound(start);
    const bool joins_before = next != ends_.begin() && std::prev(next)->second == start;
    (joins_before ? std::prev(next)->second : ends_[start]) = end;
  }

 private:
  std::map<size_t, size_t> ends_{{0, SIZE_MAX}};  // By start.
};

}  // namespace

Arena lay_out_arena(std::span<const Lifetime> buffers) {
  const auto padded = [&](size_t buffer) {
    return round_up(std::max<size_t>(buffers[buffer].bytes, 1), Memory::alignment);
  };
  using Ending = std::pair<int, size_t>;  // The last step of a buffer.
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  FreeList free;
  Arena arena;
  for (size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    for (; !live.empty() && live.top().first < buffers[buffer].first_step; live.pop()) {
      free.give_back(arena.offsets[live.top().second], padded(live.top().second));
    }
    arena.offsets.push_back(free.take(padded(buffer)));
    arena.bytes = std::max(arena.bytes, arena.offsets.back() + padded(buffer));
    live.emplace(buffers[buffer].last_step, buffer);
  }
  return arena;
}

}  // namespace weft::plan
