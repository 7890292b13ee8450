#include "base/cache_folder.h"

#include <cstdlib>
#include <utility>

namespace weft {

std::filesystem::path cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"WEFT_CACHE_DIR", ""}, std::pair{"XDG_CACHE_HOME", "weft"}, std::pair{"HOME", ".cache/weft"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != 0) return std::filesystem::path(folder) / below;
  }
  return {};
}

}  // namespace weft
