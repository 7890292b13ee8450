// Where weft keeps what it can make again.
#pragma once

#include <filesystem>

namespace weft {

// $WEFT_CACHE_DIR, or else "weft" in $XDG_CACHE_HOME or ~/.cache. Empty if there is no home. It may not exist yet.
std::filesystem::path cache_folder();

}  // namespace weft
