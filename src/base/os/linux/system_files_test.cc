#include "base/os/linux/system_files.h"

#include <gtest/gtest.h>

#include <fstream>

#include "harness/folder.h"

namespace weft::os {
namespace {

using SystemFiles = std::vector<std::pair<std::string, std::string>>;

auto read_from(const SystemFiles& files, const auto& read) {
  const harness::Folder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  return read(root / "");
}

std::optional<int> quota_with(const SystemFiles& files) { return read_from(files, processor_quota); }

TEST(CacheSizes, AreThoseOfTheDataCachesOrElseTypical) {
  SystemFiles files;
  for (const auto& [index, level, type, size] :
       {std::array{"0", "1", "Data", "48K"}, {"1", "1", "Instruction", "32K"}, {"2", "2", "Unified", "2048K"}}) {
    const std::string cache = std::string("sys/devices/system/cpu/cpu0/cache/index") + index;
    files.insert(files.end(), {{cache + "/level", level}, {cache + "/type", type}, {cache + "/size", size}});
  }
  EXPECT_EQ(read_from(files, read_cache_sizes).l1_bytes, 48 << 10);
  EXPECT_EQ(read_from(files, read_cache_sizes).l2_bytes, 2 << 20);
  EXPECT_EQ(read_from({}, read_cache_sizes).l1_bytes, CacheSizes().l1_bytes);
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
}  // namespace weft::os
