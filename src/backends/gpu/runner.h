// One caller's arena on the device, and the launches recorded over it.
//
// Kernels read and write the caller's buffers where they are. When a run has other buffers or sizes than the last, the
// recording takes the new arguments.
#pragma once

#include "backends/backend.h"
#include "backends/gpu/buffer.h"
#include "backends/gpu/loaded_plan.h"
#include "plan/arena.h"

namespace weft::gpu {

class Runner {
 public:
  explicit Runner(LoadedPlan& loaded);

  // These are as an Instance's.
  void bind(const Extents& extents);
  void undo();
  std::string describe() const;
  size_t arena_bytes() const { return arena_.bytes; }

  // False if a rounding overflowed. What it wrote in place is then undone, and the other outputs hold anything.
  bool run(const Arguments& arguments);
  // After a run.
  std::vector<StepProfile> profile();
  void forget_overflow();

 private:
  // Memory that grows as it is needed, and then loses what it held.
  struct Block {
    void reserve(Device& device, size_t needed, Placement placement = Placement::device);
    Address address(size_t offset = 0) const { return memory ? memory->address(offset) : Address(); }

    std::unique_ptr<Allocation> memory{};
    size_t bytes = 0;
  };

  struct Port {
    int storage = 0;
    bool is_read = false;
    Block staging{};  // For a tensor that kernels cannot take where it is.
    size_t bytes = 0;
    DeviceBuffer* buffer = nullptr;  // Of the run in hand.

    bool is_staged() const { return bytes > 0 && (buffer == nullptr || !buffer->is_aligned()); }
  };

  void place_temporaries();
  void set_address(int storage, Address address);
  void direct(std::vector<Port>& ports, std::span<Buffer* const> buffers);
  bool copies_onto_itself(const Step& step) const;
  void record();
  bool has_overflowed();
  void deliver(const Arguments& arguments);

  LoadedPlan& loaded_;
  const Plan& plan_;
  Device& device_;
  Extents extents_;
  std::vector<Binding> bindings_;
  std::vector<Address> addresses_;  // Of each storage.
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;

  std::vector<int> temporaries_;
  std::vector<plan::Lifetime> lifetimes_;  // Of those.
  plan::Arena layout_;
  Block arena_;
  Block partials_;
  Block overflow_;
  std::unique_ptr<Recording> recording_;
  bool is_recorded_ = false;
};

// The seconds that they take when repeated, with their operands in the device's cache.
double time_in_a_burst(Device& device, const std::vector<Launch>& launches);

}  // namespace weft::gpu
