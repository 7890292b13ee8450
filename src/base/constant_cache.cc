#include "base/constant_cache.h"

namespace weft {

size_t ConstantCache::misses() const {
  const std::scoped_lock lock(mutex_);
  return misses_;
}

std::shared_ptr<const void> ConstantCache::find_or_make(const std::string& key,
                                                        FunctionRef<std::shared_ptr<const void>()> make) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 64;
  }
  std::weak_ptr<const void>& entry = entries_[key];
  std::shared_ptr<const void> value = entry.lock();
  if (!value) {
    entry = value = make();
    ++misses_;
  }
  return value;
}

}  // namespace weft
