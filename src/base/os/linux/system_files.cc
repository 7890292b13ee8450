#include "base/os/linux/system_files.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "base/arithmetic.h"
#include "base/paths.h"

namespace weft::os {
namespace {

// Version 2 has one file, "max 100000" if there is no limit. Version 1 has two, and -1.
std::optional<int> quota_in(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), INT32_MAX));
}

}  // namespace

CacheSizes read_cache_sizes(const std::filesystem::path& root) {
  CacheSizes sizes;
  for (const char* index : {"index0", "index1", "index2"}) {
    const std::filesystem::path cache = root / "sys/devices/system/cpu/cpu0/cache" / index;
    int level = 0;
    std::string type;
    int64_t kibibytes = 0;  // "512K"
    std::ifstream(cache / "level") >> level;
    std::ifstream(cache / "type") >> type;
    std::ifstream(cache / "size") >> kibibytes;
    if (type == "Instruction" || kibibytes < 8) continue;
    if (level == 1) sizes.l1_bytes = kibibytes << 10;
    if (level == 2) sizes.l2_bytes = kibibytes << 10;
  }
  return sizes;
}

std::optional<int> processor_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top, under none of the names in the path.
    for (std::filesystem::path group = path_of(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = quota_in(root / "sys/fs/cgroup" / controllers / group);
      if (quota && (!least || *quota < *least)) least = quota;
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace weft::os
