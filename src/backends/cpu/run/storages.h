// Where each of a plan's storages is, for one caller.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/run/depth_first.h"
#include "backends/cpu/run/micro_batches.h"
#include "base/memory.h"
#include "plan/arena.h"

namespace weft::cpu {

// For tests of what kernels touch. A Runner that is made on this thread while one lives has no arena: each storage,
// and each task's scratch, ends where an allocation does.
class StoragesApart {
 public:
  StoragesApart();
  StoragesApart(const StoragesApart&) = delete;
  StoragesApart& operator=(const StoragesApart&) = delete;
  ~StoragesApart();
};

class Storages {
 public:
  Storages(const Plan& plan, int threads);

  // Throws if the storages that one step needs kept, were none of them cut, are beyond Limits::tensor_bytes. Binding
  // steps takes time and memory in proportion to their tensors, so this comes first.
  void check_affordable(const ir::Sizes& sizes);
  // The size of the arena, were it laid out anew for those cuts.
  size_t bytes_with(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
                    std::span<const DepthFirstRun> depth_first_runs);
  // Keeps the last layout of the arena if it still serves.
  void bind(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
            std::span<const DepthFirstRun> depth_first_runs);
  // Whether the last binding, which cut no step, serves these sizes too.
  bool still_fit(const ir::Sizes& sizes) const;
  void set_ports(const Arguments& arguments);
  // Moves on by some turns, or back, in each storage that holds the run's whole batch.
  void advance(const MicroBatchRun& run, int64_t turns);
  // Before a turn, moves the rows that are still to be read to the start of each storage that the run encloses.
  void slide(const DepthFirstRun& run, int64_t turn);

  std::span<std::byte* const> addresses() const { return addresses_; }
  size_t arena_bytes() const { return arena_.size(); }
  bool are_apart() const { return are_apart_; }

 private:
  void find_lifetimes(const ir::Sizes& sizes, std::span<const MicroBatchRun> micro_batches,
                      std::span<const DepthFirstRun> depth_first_runs);
  void note_room(const ir::Sizes& sizes);
  void lay_out(std::span<const plan::Lifetime> slots, bool is_divided_alike);
  void allocate_apart(std::span<const plan::Lifetime> slots);

  const Plan& plan_;
  int threads_;
  std::vector<std::byte*> addresses_;
  std::vector<int> ports_;             // The storages that are inputs or outputs.
  std::vector<int> in_arena_;          // In ascending order.
  std::vector<plan::Lifetime> slots_;  // That each of those has been given.
  // Each distinct dynamic size of a storage that steps write, and the least room that such a storage has.
  std::vector<std::pair<ir::Dim, int64_t>> room_;
  std::vector<std::pair<int, size_t>> dynamic_;  // Those storages, and their entries in `room_`.
  Memory arena_;
  bool are_apart_;
  std::vector<Memory> apart_;

  // Kept so that binding allocates nothing.
  std::vector<plan::Lifetime> wanted_;
  std::vector<int64_t> live_changes_;  // For each step, in the bytes that are needed.
};

}  // namespace weft::cpu
