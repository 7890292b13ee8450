// What is computed from a model's constants (folded values, packed weights), shared by all its traces.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"

namespace weft {

// An entry lives for as long as some lease holds it.
class ConstantCache {
 public:
  // One trace's hold on the entries that it uses. It must not outlive the cache.
  class Lease {
   public:
    explicit Lease(ConstantCache& cache) : cache_(&cache) {}

    // `key` must name the constants and everything that `make` does to them, and so implies the type.
    template <class Make>
    const auto& get(const std::string& key, const Make& make) {
      using T = decltype(make());
      held_.push_back(cache_->find_or_make(key, [&] { return std::make_shared<const T>(make()); }));
      return *static_cast<const T*>(held_.back().get());
    }

   private:
    ConstantCache* cache_;
    std::vector<std::shared_ptr<const void>> held_;
  };

  // How many entries have been computed so far.
  size_t misses() const;

 private:
  std::shared_ptr<const void> find_or_make(const std::string& key, FunctionRef<std::shared_ptr<const void>()> make);

  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const void>> entries_;
  size_t misses_ = 0;
  size_t next_sweep_ = 0;
};

}  // namespace weft
