#include "backends/cpu/run/sharing_trials.h"

#include <gtest/gtest.h>

namespace weft::cpu {
namespace {

using namespace std::chrono_literals;

constexpr int runs = 10000;

int shared_runs(SharingTrials& trials, SharingTrials::Time shared, SharingTrials::Time alone) {
  int count = 0;
  for (int run = 0; run < runs; ++run) {
    count += trials.shares() ? 1 : 0;
    trials.note(trials.shares() ? shared : alone);
  }
  return count;
}

TEST(SharingTrials, FollowTheFasterWayAsItChanges) {
  SharingTrials trials;
  EXPECT_GT(shared_runs(trials, 30us, 50us), runs * 997 / 1000);
  EXPECT_LT(shared_runs(trials, 90us, 50us), runs / 8);
  EXPECT_GT(shared_runs(trials, 30us, 50us), runs * 7 / 8);
}

TEST(SharingTrials, NeverSlowALongPlan) {
  SharingTrials trials;
  EXPECT_EQ(shared_runs(trials, 1ms, 900us), runs);
}

}  // namespace
}  // namespace weft::cpu
