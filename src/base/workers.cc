#include "base/workers.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>

namespace weft {
namespace {

// Long enough to bridge the serial steps of a graph; waking a sleeper costs tens of microseconds.
constexpr std::chrono::microseconds spin_time{500};

// Written only in a new child, which has one thread.
int forks_so_far = 0;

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
  epoch_ += 2;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Workers::for_each(int64_t count, Task task) {
  if (count < 2 || threads() == 1 || in_use_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = &task;
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next.store(count * thread / threads(), std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / threads();
  }
  host_ ? host_(threads(), [this](int thread) { drain(thread); }) : drain_on_own_threads();
  in_use_.store(false, std::memory_order_release);
}

void Workers::drain_on_own_threads() {
  forget_parents_workers();
  if (workers_.empty()) start_workers();
  ++epoch_;
  if (sleeping_ > 0) epoch_.notify_all();
  drain(0);
  ++epoch_;
  for (int spins = 0; inside_ > 0; ++spins) relax(spins);
}

void Workers::start_workers() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });
  try {
    for (int thread = 1; thread < threads(); ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the threads that exist take every share.
  }
}

// A child has none of its parent's threads, and their handles may come to name its own, so it must not join them.
void Workers::forget_parents_workers() {
  if (forks_ == forks_so_far) return;
  forks_ = forks_so_far;
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  sleeping_ = inside_ = 0;
}

void Workers::work(int thread) {
  for (uint32_t epoch = 0; !stopping_;) {
    epoch = await_change(epoch);
    if (epoch % 2 == 0) continue;
    // The caller closes the loop and then reads `inside_`, so either it waits for us or we see the loop closed.
    ++inside_;
    if (epoch_ == epoch) drain(thread);
    --inside_;
  }
}

uint32_t Workers::await_change(uint32_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (int spins = 0; epoch_.load(std::memory_order_relaxed) == seen; ++spins) {
    relax(spins);
    if (spins % 64 == 63 && std::chrono::steady_clock::now() > deadline) {
      ++sleeping_;
      epoch_.wait(seen);
      --sleeping_;
    }
  }
  return epoch_;
}

void Workers::drain(int thread) {
  for (int step = 0; step < threads(); ++step) {
    Share& share = shares_[(thread + step) % threads()];
    for (int64_t index = 0; (index = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
      (*task_)(index, thread);
    }
  }
}

}  // namespace weft
