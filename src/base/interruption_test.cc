#include "base/interruption.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>

namespace weft {
namespace {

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
