// Where each of a plan's storages is, for one caller.
#pragma once

#include "backends/backend.h"
#include "backends/cpu/band_runs.h"
#include "backends/cpu/batch_runs.h"
#include "base/memory.h"
#include "plan/arena.h"

namespace weft::cpu {

class Storages {
 public:
  explicit Storages(const Plan& plan);

  // Throws if the storages that one step needs kept, were none of them cut, are beyond Limits::tensor_bytes. Binding
  // steps takes time and memory in proportion to their tensors, so this comes first.
  void check_affordable(const ir::Sizes& sizes) const;
  // Keeps the last layout of the arena if it still serves.
  void bind(const ir::Sizes& sizes, std::span<const BatchRun> batch_runs, std::span<const BandRun> band_runs);
  void set_ports(const Arguments& arguments);
  // Moves on by some turns, or back, in each storage that holds the run's whole batch.
  void advance(const BatchRun& run, int64_t turns);
  // Before a turn, moves the rows that are still to be read to the start of each storage that the run encloses.
  void slide(const BandRun& run, int64_t turn);

  std::span<std::byte* const> addresses() const { return addresses_; }
  size_t arena_bytes() const { return arena_.size(); }

 private:
  std::vector<plan::Lifetime> lifetimes(const ir::Sizes& sizes, std::span<const BatchRun> batch_runs,
                                        std::span<const BandRun> band_runs) const;
  void lay_out(std::span<const plan::Lifetime> slots);

  const Plan& plan_;
  std::vector<std::byte*> addresses_;
  std::vector<int> ports_;             // The storages that are inputs or outputs.
  std::vector<int> in_arena_;          // In ascending order.
  std::vector<plan::Lifetime> slots_;  // That each of those has been given.
  Memory arena_;
};

}  // namespace weft::cpu
