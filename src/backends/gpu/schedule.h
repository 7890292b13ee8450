// A step's launch configuration: how many groups (CUDA's blocks) of how many threads, and what each thread computes.
// It is chosen from the real sizes, each time that a plan is bound.
#pragma once

#include <array>
#include <optional>

#include "backends/gpu/device.h"
#include "backends/gpu/plan.h"

namespace weft::gpu {

// How a group loads a tile of one operand into shared memory, which it does without transposing.
struct Loading {
  bool is_along_depth = false;  // Neighbouring threads step through the reduced loops, not the rows or columns.
  int width = 1;                // Neighbouring elements that a thread takes at once.

  bool operator==(const Loading&) const = default;
};

// All that a kernel's source depends on, beside its step and which of its sizes are multiples of four.
struct Schedule {
  bool needs_64_bits = false;  // For indices.
  // Whether static sizes are written into the source. A step with little to do takes them as arguments instead, and so
  // shares its kernel with others.
  bool is_specialised = false;
  int threads = 1;  // In a group.
  int width = 1;    // Neighbouring results, or terms if `is_along_reduced`, that a thread takes at once.

  int lanes = 1;                  // Threads that share one result's reduced loops.
  bool is_along_reduced = false;  // They are neighbours.
  bool is_long = false;           // Each has so many terms that it sums them in blocks, to round less.

  std::optional<Tiling> tiling{};
  std::array<Loading, 2> loadings{};
  int stages = 1;  // Copies of the tiles in shared memory. A second one saves a barrier.

  bool operator==(const Schedule&) const = default;
};

struct LaunchConfig {
  Schedule schedule;
  int64_t groups = 0;  // 0 if there is nothing to do.
};

// `largest_storage` is in bytes, and bounds what the step's indices reach.
LaunchConfig choose_launch(const Step& step, const Extents& extents, const Traits& traits, int64_t largest_storage,
                           bool runs_once);

// The distance between the lines of a tile in shared memory, and its elements. Lines along the depth are padded, so
// that neighbouring ones start in different banks.
int line_length(const Tiling& tiling, int side, const Loading& loading);
int tile_size(const Tiling& tiling, int side, const Loading& loading);

// The tilings that `choose_launch` chooses among.
std::span<const Tiling> standard_tilings();

}  // namespace weft::gpu
