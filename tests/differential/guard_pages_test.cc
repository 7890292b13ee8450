// The guards are where the other tests rely on them to be.
#include "differential/guard_pages.h"

#include <gtest/gtest.h>

#include "backends/cpu/run/storages.h"
#include "harness/raw_memory.h"

namespace weft::differential {
namespace {

using harness::is_readable;

TEST(GuardPages, LieRightBesideEachStorageThatIsApart) {
  const cpu::Plan plan{.storages = {{.bytes = 12, .last_step = 0}, {.bytes = 128, .last_step = 0}}};
  const cpu::StoragesApart apart;
  for (const Guard guard : {Guard::before, Guard::after}) {
    const GuardedAllocations guarded(guard);
    cpu::Storages storages(plan, 1);
    storages.bind({}, {}, {});
    EXPECT_TRUE(is_readable(storages.addresses()[0] + 11));
    EXPECT_EQ(is_readable(storages.addresses()[0] + 12), guard == Guard::before);
    EXPECT_EQ(is_readable(storages.addresses()[1] - 1), guard == Guard::after);
  }
}

}  // namespace
}  // namespace weft::differential
