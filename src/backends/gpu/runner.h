// One caller's arena on the device, and the launches recorded over it.
//
// Inputs and outputs are copied to and from the arena, so that one recording serves whichever tensors a run is given.
#pragma once

#include <mutex>

#include "backends/backend.h"
#include "backends/gpu/launcher.h"
#include "base/memory.h"

namespace weft::gpu {

// A tensor that stays on the device between dispatches.
class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(Device& device, size_t bytes);

  Address address() const { return {memory_.get()}; }

  void write(std::span<const std::byte> bytes) override;
  void read(std::span<std::byte> bytes) const override;
  std::span<const std::byte> on_host() override;
  // Says that a run is about to write to it.
  void mark_changed();

 private:
  Device& device_;
  size_t bytes_;
  std::unique_ptr<Allocation> memory_;
  std::mutex mutex_;  // Several threads may read one tensor.
  Memory host_copy_;
  bool is_copy_current_ = false;
};

class Runner final : public Instance {
 public:
  Runner(const Plan& plan, Launcher& launcher, Device& device, std::vector<Address> constants)
      : plan_(plan), launcher_(launcher), device_(device), addresses_(std::move(constants)) {}

  void bind(const ir::Sizes& sizes) override;
  void run(const Arguments& arguments) override;
  std::vector<StepProfile> profile(const Arguments& arguments) override;
  std::string describe() const override;
  size_t arena_bytes() const override { return arena_bytes_; }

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
