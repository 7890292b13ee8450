#include "base/budget.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>

#include "base/memory.h"
#include "harness/refusal.h"

namespace weft {
namespace {

TEST(Budget, MemoryCountsUntilItIsFreed) {
  const WithinBudget scope(Limits{.tensor_bytes = 100});
  Memory first(60);
  EXPECT_EQ(harness::refusal([] { const Memory second(41); }, ErrorKind::over_limit),
            R"(the model needs 101 bytes or more, but the limit "tensor_bytes" is 100)");
  const BudgetedVector<int32_t> list(10);
  EXPECT_THROW(Memory(1), Error);
  first = {};
  EXPECT_EQ(Memory(60).size(), 60);
}

TEST(Budget, MemoryGoesBackToTheBudgetThatGaveIt) {
  const auto budget = std::make_shared<Budget>(Limits{.tensor_bytes = 100});
  const auto allocate = [&] {
    const WithinBudget scope(budget);
    return Memory(100);
  };
  Memory held = allocate();
  EXPECT_EQ(Memory(1000).size(), 1000);
  EXPECT_THROW(allocate(), Error);
  held = {};
  EXPECT_EQ(allocate().size(), 100);
}

TEST(Budget, AFailedAllocationTakesNothing) {
  const WithinBudget scope(Limits{.tensor_bytes = SIZE_MAX});
  EXPECT_NE(harness::refusal([] { const Memory all(SIZE_MAX); }, ErrorKind::out_of_memory).find("cannot allocate"),
            std::string::npos);
  EXPECT_EQ(Memory(8).size(), 8);
}

TEST(Budget, RefusesALimitAboveItsCeiling) {
  EXPECT_EQ(harness::refusal([] { check_ceilings({.nesting = 257}); }),
            R"(the limit "nesting" is 257, but can be 256 at most)");
}

TEST(Interruptible, PollsTheInnermostScopeOfItsOwnThread) {
  std::string calls;
  const auto note_outer = [&] { calls += "outer "; };
  const auto note_inner = [&] { calls += "inner "; };
  {
    const Interruptible outer(note_outer);
    {
      const Interruptible inner(note_inner);
      Interruptible::poll();
    }
    std::thread(Interruptible::poll).join();
    Interruptible::poll();
  }
  Interruptible::poll();
  EXPECT_EQ(calls, "inner outer ");
}

}  // namespace

}  // namespace weft
