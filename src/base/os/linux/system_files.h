// What Linux says of the processors in /sys and /proc. `root` is "/", except in tests.
#pragma once

#include <filesystem>
#include <optional>

#include "base/cpu_info.h"

namespace weft::os {

CacheSizes read_cache_sizes(const std::filesystem::path& root);

// The least quota of the process's control group and those above it, in processors, rounded up.
std::optional<int> processor_quota(const std::filesystem::path& root);

}  // namespace weft::os
