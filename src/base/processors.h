// How many threads are worth starting.
#pragma once

#include <filesystem>
#include <optional>

namespace weft {

// The processors that this process may run on, or fewer if its control group's quota is smaller.
int available_processors();

// The least quota of the process's control group and those above it, in processors, rounded up. `root` is "/".
std::optional<int> processor_quota(const std::filesystem::path& root);

}  // namespace weft
