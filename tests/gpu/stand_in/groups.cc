// Each warp runs as far ahead of the others as its barriers let it, and in every other group they start from the last.
// So a missing barrier gives a wrong result, and not only now and then.
#include "gpu/stand_in/groups.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <span>
#include <vector>

namespace weft::stand_in {
namespace {

constexpr unsigned warp_size = 32;
constexpr int garbage = 0xff;  // NaN in every type of float.

void require(bool fact, const char* what) {
  if (fact) return;
  std::fprintf(stderr, "The CUDA stand-in requires that %s\n", what);
  std::abort();
}

struct Copy {
  void* to;
  const void* from;  // Null for zeros.
  unsigned bytes;
  unsigned commit;  // How many came before it.
};

struct Thread {
  enum class State : uint8_t { ready, at_exchange, at_barrier, ended };

  boost::context::fiber fiber;  // Its own while it waits, and the scheduler's while it runs.
  State state = State::ready;
  unsigned exchanges = 0;
  unsigned commits = 0;
  std::vector<Copy> copies;
};

struct alignas(16) Vector {
  std::array<char, 16> bytes;
};

Machine machine;
std::vector<Thread> threads;
std::vector<Vector> shared_block;
// A thread may fill its slot for the next exchange before the others have read this one's.
alignas(slot_bytes) std::array<std::array<char, size_t{warp_size} * slot_bytes>, 2> slots;

Thread& current() { return threads[machine.thread.x]; }

void pause(Thread::State state) {
  Thread& thread = current();
  thread.state = state;
  thread.fiber = std::move(thread.fiber).resume();
}

const char* exchange(const void* own, unsigned bytes) {
  char* const all = slots[current().exchanges++ % 2].data();
  std::memcpy(all + size_t{machine.thread.x % warp_size} * slot_bytes, own, bytes);
  pause(Thread::State::at_exchange);
  return all;
}

void start_copy(void* to, const void* from, unsigned bytes, bool is_there) {
  const auto offset = static_cast<size_t>(static_cast<char*>(to) - static_cast<char*>(machine.shared_block));
  require(offset + bytes <= shared_block.size() * sizeof(Vector), "a copy stays in the shared block");
  require(offset % bytes == 0 && (!is_there || reinterpret_cast<uintptr_t>(from) % bytes == 0), "a copy is aligned");
  std::memset(to, garbage, bytes);
  current().copies.push_back({to, is_there ? from : nullptr, bytes, current().commits});
}

void await_copies(unsigned pending) {
  Thread& thread = current();
  std::erase_if(thread.copies, [&](const Copy& copy) {
    if (copy.commit + pending >= thread.commits) return false;
    copy.from != nullptr ? std::memcpy(copy.to, copy.from, copy.bytes) : std::memset(copy.to, 0, copy.bytes);
    return true;
  });
}

// Until its threads have all come to a barrier, or have ended.
void run_warp(unsigned first) {
  const std::span warp = std::span(threads).subspan(first, warp_size);
  const auto is_at_exchange = [](const Thread& thread) { return thread.state == Thread::State::at_exchange; };
  do {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      machine.thread.x = first + lane;
      if (boost::context::fiber& fiber = warp[lane].fiber; warp[lane].state != Thread::State::ended) {
        boost::context::fiber paused = std::move(fiber).resume();
        fiber = std::move(paused);
      }
    }
  } while (std::ranges::all_of(warp, is_at_exchange));
  require(std::ranges::none_of(warp, is_at_exchange), "a whole warp comes to each of its instructions");
}

void run_group() {
  const auto count = static_cast<unsigned>(threads.size());
  do {
    for (unsigned first = 0; first < count; first += warp_size)
      run_warp(machine.group.x % 2 == 0 ? first : count - warp_size - first);
    require(std::ranges::count(threads, threads[0].state, &Thread::state) == count, "all threads come to each barrier");
  } while (threads[0].state == Thread::State::at_barrier);
}

}  // namespace

void run_groups(Entry entry, const unsigned long long* arguments, unsigned groups, unsigned thread_count,
                size_t shared_bytes) {
  require(thread_count % warp_size == 0, "a group is whole warps");
  static boost::context::pooled_fixedsize_stack stacks(128 << 10);
  shared_block.resize(shared_bytes / sizeof(Vector));
  machine = {.thread = {},
             .group = {},
             .shared_block = shared_block.data(),
             .barrier = [] { pause(Thread::State::at_barrier); },
             .exchange = exchange,
             .start_copy = start_copy,
             .commit_copies = [] { ++current().commits; },
             .await_copies = await_copies};
  for (; machine.group.x < groups; ++machine.group.x) {
    for (Vector& vector : shared_block) vector.bytes.fill(static_cast<char>(garbage));
    threads.clear();
    threads.resize(thread_count);
    for (Thread& thread : threads) {
      thread.fiber = {std::allocator_arg, stacks, [&](boost::context::fiber&& scheduler) {
                        thread.fiber = std::move(scheduler);
                        entry(&machine, arguments);
                        require(thread.copies.empty(), "every copy is awaited");
                        thread.state = Thread::State::ended;
                        return std::move(thread.fiber);
                      }};
    }
    run_group();
  }
}

}  // namespace weft::stand_in
