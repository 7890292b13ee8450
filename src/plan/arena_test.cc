#include "plan/arena.h"

#include <gmock/gmock.h>

namespace weft::plan {
namespace {

using testing::ElementsAre;

// A chain, in which each buffer is read by the step that writes the next.
const std::vector<Lifetime> chain{{256, 0, 1}, {64, 1, 2}, {128, 2, 3}, {256, 3, 4}, {64, 4, 5}};

TEST(Arena, TakesTheLowestGapThatFits) {
  const Arena arena = lay_out_arena(chain);
  EXPECT_THAT(arena.offsets, ElementsAre(0, 256, 0, 128, 0));
  EXPECT_EQ(arena.bytes, 384);
}

TEST(Arena, CanKeepSizesApart) {
  const Arena arena = lay_out_arena(chain, Reuse::same_size);
  EXPECT_THAT(arena.offsets, ElementsAre(0, 256, 320, 0, 256));
  EXPECT_EQ(arena.bytes, 448);
}

}  // namespace
}  // namespace weft::plan
