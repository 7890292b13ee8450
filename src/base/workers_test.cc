#include "base/workers.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "harness/workers.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using harness::all_threads_meet;

// Whether a loop visited each index once, and never gave two running tasks the same thread number.
bool runs_each_index_once(Workers& pool, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<bool>> busy(pool.threads());
  std::atomic<bool> clashed = false;
  pool.for_each(count, [&](int64_t index, int thread) {
    if (busy.at(thread).exchange(true)) clashed = true;
    ++visits.at(index);
    busy[thread] = false;
  });
  return !clashed && std::ranges::all_of(visits, [](const std::atomic<int>& times) { return times == 1; });
}

TEST(Workers, RunsEachIndexOnce) {
  for (const int threads : {1, 2, 3, 8}) {
    Workers pool(threads);
    for (const int64_t count : {0, 1, 2, 7, 8, 9, 1000}) {
      EXPECT_TRUE(runs_each_index_once(pool, count)) << threads << " threads, " << count << " indices";
    }
  }
}

TEST(Workers, EachLoopSeesWhatTheLastOneWrote) {
  Workers pool(3);
  std::vector<int> before(5);
  std::vector<int> after(5);
  constexpr int loops = 5000;
  for (int round = 0; round < loops; ++round) {
    pool.for_each(5, [&](int64_t index, int) { after[index] = before[4 - index] + 1; });
    std::swap(before, after);
  }
  EXPECT_EQ(before, std::vector<int>(5, loops));
}

TEST(Workers, IdleWorkersSleepAndWakeForTheNextLoop) {
  Workers pool(3);
  ASSERT_TRUE(all_threads_meet(pool));
  const auto uses_no_processor_time = [] {
    const auto before = harness::processor_time();
    std::this_thread::sleep_for(20ms);
    return harness::processor_time() - before < 1ms;
  };
  for (int naps = 0; !uses_no_processor_time(); ++naps) ASSERT_LT(naps, 500);
  EXPECT_TRUE(all_threads_meet(pool));
}

TEST(Workers, ACallerThatFindsItBusyWorksAlone) {
  Workers pool(2);
  std::atomic<int> on_own_thread = 0;
  pool.for_each(4, [&](int64_t, int) {
    const std::thread::id caller = std::this_thread::get_id();
    pool.for_each(10, [&](int64_t, int thread) {
      if (thread == 0 && std::this_thread::get_id() == caller) ++on_own_thread;
    });
  });
  EXPECT_EQ(on_own_thread, 40);
}

TEST(Workers, ServesSeveralCallersAtOnce) {
  Workers pool(2);
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&] {
      for (int count = 0; count < 200; ++count) EXPECT_TRUE(runs_each_index_once(pool, count));
    });
  }
}

}  // namespace
}  // namespace weft
