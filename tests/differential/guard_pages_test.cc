// The guards are where the other tests rely on them to be.
#include "differential/guard_pages.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>

#include "backends/cpu/run/storages.h"

namespace weft::differential {
namespace {

// The system refuses to read what a kernel would crash on.
bool is_readable(const std::byte* address) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  const bool was_read = write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return was_read;
}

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
