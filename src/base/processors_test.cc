#include "base/processors.h"

#include <gtest/gtest.h>

#include <fstream>

#include "harness/folder.h"

namespace weft {
namespace {

std::optional<int> quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const harness::Folder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  return processor_quota(root / "");
}

TEST(ProcessorQuota, IsTheLeastAboveTheProcessRoundedUp) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b/c\n"},
                        {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"}}),
            3);
}

TEST(ProcessorQuota, IsFoundInAContainerOfVersion1) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/docker/x\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(ProcessorQuota, MayBeAbsent) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "1:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace weft
