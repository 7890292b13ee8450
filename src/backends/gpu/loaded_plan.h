// A plan whose constants are on the device, where all the traces of a model share them. Its callers share it.
#pragma once

#include "backends/gpu/launcher.h"
#include "base/constant.h"

namespace weft::gpu {

class LoadedPlan {
 public:
  LoadedPlan(Plan loaded, KernelCache& kernels, ConstantCache::Lease& cache);

  bool is_read(int storage) const { return last_readers_[storage] >= 0; }
  // Whether, at these sizes, all that writes the output is a copy of the input onto itself, or an update that can be
  // undone and comes after the input's last reader.
  bool works_in_place(size_t input, size_t output, const Extents& extents) const;

  Plan plan;
  Device& device;
  std::vector<Address> constants;  // By storage.
  Launcher steps;
  Launcher undoing;

 private:
  // Steps, by storage.
  std::vector<int> last_readers_;
  std::vector<std::vector<int>> writers_;
  // Storages, by position.
  std::map<size_t, int> inputs_;
  std::map<size_t, int> outputs_;
};

}  // namespace weft::gpu
