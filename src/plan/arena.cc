#include "plan/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace weft::plan {
namespace {

// The unused stretches of an endless block. Taking the lowest that fits keeps reusing memory that is in the cache.
class FreeList {
 public:
  explicit FreeList(Reuse reuse) : reuse_(reuse) { add(0, SIZE_MAX); }

  size_t take(size_t bytes) {
    if (const auto dead = by_size_.lower_bound(bytes); dead != by_size_.end() && dead->first == bytes)
      return by_size_.extract(dead).mapped();
    const size_t start = find(bytes);
    const size_t end = remove(start);
    if (start + bytes < end) add(start + bytes, end);
    return start;
  }

  void give_back(size_t start, size_t bytes) {
    // The latest comes first, since it may still be in the cache.
    if (reuse_ == Reuse::same_size) return void(by_size_.emplace_hint(by_size_.lower_bound(bytes), bytes, start));
    size_t end = start + bytes;
    if (ends_.contains(end)) end = remove(end);
    if (const auto next = ends_.lower_bound(start); next != ends_.begin() && std::prev(next)->second == start) {
      start = std::prev(next)->first;
      remove(start);
    }
    add(start, end);
  }

 private:
  // Among very many gaps, the smallest that fits is quicker to find.
  size_t find(size_t bytes) const {
    constexpr int most_tried = 64;
    auto gap = ends_.begin();
    for (int tried = 0; tried < most_tried; ++tried, ++gap) {
      if (gap->second - gap->first >= bytes) return gap->first;
    }
    return by_length_.lower_bound({bytes, 0})->second;
  }

  void add(size_t start, size_t end) {
    ends_.emplace(start, end);
    by_length_.emplace(end - start, start);
  }

  // Gives its end.
  size_t remove(size_t start) {
    const size_t end = ends_.extract(start).mapped();
    by_length_.erase({end - start, start});
    return end;
  }

  Reuse reuse_;
  std::multimap<size_t, size_t> by_size_;          // The starts of stretches that are kept whole.
  std::map<size_t, size_t> ends_;                  // By start.
  std::set<std::pair<size_t, size_t>> by_length_;  // With the start.
};

}  // namespace

Arena lay_out_arena(std::span<const Lifetime> buffers, Reuse reuse) {
  const auto padded = [&](size_t buffer) {
    return round_up(std::max<size_t>(buffers[buffer].bytes, 1), Memory::alignment);
  };
  using Ending = std::pair<int, size_t>;  // The last step of a buffer.
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> live;
  FreeList free(reuse);
  Arena arena{std::vector<size_t>(buffers.size())};
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t buffer) { return buffers[buffer].first_step; });
  for (const size_t buffer : order) {
    for (; !live.empty() && live.top().first < buffers[buffer].first_step; live.pop()) {
      free.give_back(arena.offsets[live.top().second], padded(live.top().second));
    }
    arena.offsets[buffer] = free.take(padded(buffer));
    arena.bytes = std::max<int64_t>(arena.bytes, arena.offsets[buffer] + padded(buffer));
    live.emplace(buffers[buffer].last_step, buffer);
  }
  return arena;
}

}  // namespace weft::plan
