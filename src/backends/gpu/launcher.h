// Turns steps into launches. It writes and compiles a step's kernel only when sizes call for one that it has not had.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <unordered_map>

#include "backends/gpu/device.h"
#include "backends/gpu/plan.h"
#include "backends/gpu/source/kernel.h"
#include "base/workers.h"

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
  Workers pool_;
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

  size_t partials_bytes(const Extents& extents) const;
  // `storages` gives where each starts.
  Launch launch(const Extents& extents, std::span<const Address> storages) const;
};

// What one step of a plan launches: nothing if it has nothing to do, or a kernel, and a second if that is split.
struct Binding {
  std::optional<std::vector<int64_t>> sizes{};  // For which that holds.
  std::vector<BoundStep> steps{};
};

class Launcher {
 public:
  // `steps` is one of the plan's lists.
  Launcher(const Plan& plan, const std::vector<Step>& steps, KernelCache& kernels);

  // Renews the bindings whose sizes have changed, which from one token to the next are few. Any thread may call it.
  void bind(const Extents& extents, std::vector<Binding>& bindings);
  std::vector<BoundStep> bind(const Extents& extents);

 private:
  struct Entry {
    Step step;
    std::vector<ir::Dim> sizes{};
    int group_size = max_group_size;  // Lowered if a kernel turns out too large for its own groups.
    std::deque<Variant> variants{};
    std::map<int, std::unique_ptr<Entry>> joins{};  // By the number of splits.
  };

  using Uncompiled = std::vector<std::pair<Entry*, Variant*>>;

  void bind(Entry& entry, const Extents& extents, std::vector<BoundStep>& bound, Uncompiled& uncompiled);
  // False if some need smaller groups.
  bool compile(const Uncompiled& uncompiled);

  const Plan& plan_;
  KernelCache& kernels_;
  bool runs_once_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace weft::gpu
