#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>

#include "harness/workers.h"

namespace weft {

std::chrono::microseconds harness::processor_time() {
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  return std::chrono::microseconds(std::clock());
}

namespace {

using harness::all_threads_meet;

TEST(Workers, AForkedProcessStartsItsOwnWorkersAndJoinsOnlyThose) {
  Workers used(3);
  std::optional<Workers> unused(3);
  ASSERT_TRUE(all_threads_meet(used) && all_threads_meet(*unused));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool met = all_threads_meet(used);
    unused.reset();
    _exit(met && all_threads_meet(used) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace weft
