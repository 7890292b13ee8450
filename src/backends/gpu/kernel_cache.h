// Compiled kernels, shared while they are in use and kept on disk for later processes, under the key
// {the compiler's identity, the source}.
#pragma once

#include <filesystem>
#include <mutex>
#include <unordered_map>

#include "backends/gpu/device.h"
#include "base/thread_pool.h"

namespace weft::gpu {

class KernelCache {
 public:
  KernelCache(Device& device, int threads) : device_(device), pool_(threads) {}

  Device& device() const { return device_; }
  // Compiles those that are new side by side.
  std::vector<std::shared_ptr<const Kernel>> get(std::span<const std::string> sources);

 private:
  // `folder` is empty if there is none to use, which costs only time.
  std::unique_ptr<Kernel> load_or_compile(const std::string& source, const std::filesystem::path& folder) const;

  Device& device_;
  ThreadPool pool_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const Kernel>> loaded_;
};

}  // namespace weft::gpu
