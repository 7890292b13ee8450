// Where weft keeps what it can make again, such as compiled kernels and engines. Much of that is code, so it is for one
// user alone.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace weft {

// The folder `name` under $WEFT_CACHE_DIR, or else under "weft" in the user's folder of caches, made if need be and
// closed to other users. Throws if that cannot be done, or if another user has, or could put, anything there.
std::filesystem::path private_cache_folder(const std::filesystem::path& name);

// All that a value was made from.
using CacheKey = std::vector<std::string_view>;

// Its name is only a hash, which a stranger's model could be made to share, so an entry also holds its whole key.
std::filesystem::path cache_entry_path(const std::filesystem::path& folder, const CacheKey& key);
void write_cache_entry(const std::filesystem::path& path, const CacheKey& key, std::string_view value);

class CacheEntry {
 public:
  // Throws if the file is missing or damaged, or if another user could have written it.
  explicit CacheEntry(const std::filesystem::path& path);
  // Also throws if it was made from anything else.
  CacheEntry(const std::filesystem::path& path, const CacheKey& key);

  const CacheKey& key() const { return key_; }
  std::string_view value() const { return value_; }

 private:
  FileSnapshot file_;
  CacheKey key_;
  std::string_view value_;
};

}  // namespace weft
