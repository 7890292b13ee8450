// Turns steps into launches. It writes and compiles a step's kernel only when sizes call for one that it has not had.
#pragma once

#include <filesystem>
#include <mutex>
#include <unordered_map>

#include "backends/gpu/device.h"
#include "backends/gpu/plan.h"
#include "backends/gpu/source/kernel.h"
#include "base/thread_pool.h"

namespace weft::gpu {

// Compiled kernels, shared while they are in use and kept on disk for later processes, under the key
// {the compiler's identity, the source}.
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

struct Variant {
  Schedule schedule;
  KernelSource source;
  std::shared_ptr<const Kernel> kernel;
};

struct BoundStep {
  const Step* step;
  const Variant* variant;
  int64_t groups;

  // `storages` gives where each starts.
  Launch launch(const Extents& extents, std::span<const Address> storages) const;
};

class Launcher {
 public:
  Launcher(std::span<const Step> steps, std::span<const Storage> storages, KernelCache& kernels, bool runs_once)
      : steps_(steps), storages_(storages), kernels_(kernels), runs_once_(runs_once), variants_(steps.size()) {}

  // Leaves out the steps that have nothing to do. Any thread may call it.
  std::vector<BoundStep> bind(const Extents& extents);

 private:
  std::span<const Step> steps_;
  std::span<const Storage> storages_;
  KernelCache& kernels_;
  bool runs_once_;
  std::mutex mutex_;
  std::vector<std::vector<std::unique_ptr<Variant>>> variants_;  // For each step.
};

}  // namespace weft::gpu
