// For tests of the thread pool.
#pragma once

#include <chrono>

#include "base/workers.h"

namespace weft::harness {

// Of all this process's threads. Each system's process_test.cc defines it.
std::chrono::microseconds processor_time();

// Whether every thread takes part: each task waits for all the others to begin.
inline bool all_threads_meet(Workers& pool) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  std::atomic<int> arrived = 0;
  pool.for_each(pool.threads(), [&](int64_t, int) {
    ++arrived;
    while (arrived < pool.threads() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  });
  return std::chrono::steady_clock::now() < deadline;
}

}  // namespace weft::harness
