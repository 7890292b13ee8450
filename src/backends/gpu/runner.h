// One caller's arena on the device, and the launches recorded over it.
//
// Inputs and outputs are copied to and from the arena, so that one recording serves whichever tensors a run is given.
#pragma once

#include "backends/backend.h"
#include "backends/gpu/launcher.h"

namespace weft::gpu {

class Runner final : public Instance {
 public:
  Runner(const Plan& plan, Launcher& launcher, Device& device, std::vector<Address> constants)
      : plan_(plan), launcher_(launcher), device_(device), addresses_(std::move(constants)) {}

  void bind(const ir::Sizes& sizes) override;
  void run(const Arguments& arguments) override;
  std::vector<StepProfile> profile(const Arguments& arguments) override;

 private:
  struct Port {
    int position;
    Address address;
    size_t bytes;
  };

  void place_storages();

  const Plan& plan_;
  Launcher& launcher_;
  Device& device_;
  Extents extents_;
  std::vector<BoundStep> steps_;
  std::unique_ptr<Allocation> arena_;
  size_t arena_bytes_ = 0;
  std::vector<Address> addresses_;  // Of each storage.
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Launch> launches_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace weft::gpu
