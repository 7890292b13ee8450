#include "base/workers.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>

#include "base/os/process.h"

namespace weft {
namespace {

// Long enough to bridge the serial steps of a graph; waking a sleeper costs tens of microseconds.
constexpr std::chrono::microseconds spin_time{500};

// Waits a moment, and now and then lets a thread that shares the processor run.
void relax(int spins) {
  if (spins % 256 == 255) std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

Workers::Workers(int threads, ThreadPool::Host host) : shares_(threads), host_(std::move(host)) {}

Workers::~Workers() {
  forget_parents_workers();
  stopping_ = true;
  count_ = 0;
  ++loop_;
  loop_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Workers::for_each(int64_t count, Task task) {
  if (count < 2 || threads() == 1 || in_use_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  const uint32_t loop = loop_.load(std::memory_order_relaxed) + 1;
  task_ = task;
  issued_ += count;
  count_.store(count, std::memory_order_release);
  loop_ = loop;
  host_ ? host_(threads(), [this, loop](int thread) { drain(loop, thread); }) : drain_on_own_threads(loop);
  in_use_.store(false, std::memory_order_release);
}

void Workers::drain_on_own_threads(uint32_t loop) {
  forget_parents_workers();
  if (workers_.empty()) start_workers();
  if (sleeping_ > 0) loop_.notify_all();
  drain(loop, 0);
  for (int spins = 0; !are_all_finished(); ++spins) relax(spins);
}

void Workers::start_workers() {
  try {
    for (int thread = 1; thread < threads(); ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the threads that exist take every share.
  }
}

// A child has none of its parent's threads, and their handles may come to name its own, so it must not join them.
void Workers::forget_parents_workers() {
  if (forks_ == os::forks_so_far()) return;
  forks_ = os::forks_so_far();
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  sleeping_ = 0;
}

void Workers::work(int thread) {
  for (uint32_t loop = 0; !stopping_;) {
    loop = await_change(loop);
    drain(loop, thread);
  }
}

uint32_t Workers::await_change(uint32_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (int spins = 0; loop_.load(std::memory_order_relaxed) == seen; ++spins) {
    relax(spins);
    if (spins % 64 == 63 && std::chrono::steady_clock::now() > deadline) {
      ++sleeping_;
      loop_.wait(seen);
      --sleeping_;
    }
  }
  return loop_;
}

void Workers::drain(uint32_t loop, int thread) {
  // If this is already a later loop's count, then no share is still at `loop`.
  const int64_t count = count_.load(std::memory_order_acquire);
  std::atomic<uint64_t>& finished = shares_[thread].finished;
  for (int step = 0; step < threads(); ++step) {
    const int owner = (thread + step) % threads();
    const int64_t first = count * owner / threads();
    const int64_t end = count * (owner + 1) / threads();
    std::atomic<Share::Progress>& progress = shares_[owner].progress;
    for (Share::Progress seen = progress.load(); seen.loop == loop;) {
      const int64_t index = first + seen.taken;
      const auto next = index + 1 < end ? Share::Progress{loop, seen.taken + 1} : Share::Progress{loop + 1, 0};
      if (!progress.compare_exchange_weak(seen, next)) continue;
      seen = next;
      if (index == end) break;  // The share is empty.
      (*task_)(index, thread);
      finished.store(finished.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
  }
}

bool Workers::are_all_finished() const {
  uint64_t finished = 0;
  for (const Share& share : shares_) finished += share.finished.load(std::memory_order_acquire);
  return finished == issued_;
}

}  // namespace weft
