// Where weft keeps what it can make again. Much of that is code, so it is for one user alone.
#pragma once

#include <filesystem>

namespace weft {

// The folder `name` under $WEFT_CACHE_DIR, or else under "weft" in $XDG_CACHE_HOME or ~/.cache, made if need be and
// closed to other users. Throws if that cannot be done, or if another user has, or could put, anything there.
std::filesystem::path private_cache_folder(const std::filesystem::path& name);

}  // namespace weft
