// A step's launch configuration: how many groups (CUDA's blocks) of how many threads, and what each thread computes.
// It is chosen from the real sizes, each time that they change.
#pragma once

#include <array>
#include <optional>

#include "backends/gpu/matmul_tilings.h"
#include "backends/gpu/plan.h"

namespace weft::gpu {

// All that a kernel's source depends on, beside its step and which of its sizes are whole vectors.
struct Schedule {
  bool needs_64_bits = false;  // For indices.
  // Whether static sizes are written into the source. A step with little to do takes them as arguments instead, and so
  // shares its kernel with others.
  bool is_specialised = false;
  int threads = 1;  // In a group.
  int width = 1;    // Neighbouring results, or terms if `is_along_reduced`, that a thread takes at once.
  int splits = 1;   // Groups that share one result's reduced loops. They leave partials for a step that joins them.

  int lanes = 1;                  // Threads of a group that share one result's reduced loops.
  bool is_along_reduced = false;  // They are neighbours.
  bool is_long = false;           // Each has so many terms that it sums them in blocks, to round less.
  bool prefetches = false;        // Its constants, while the kernel before it still runs.

  std::optional<Tiling> tiling{};  // For attention, that of the weights by the values.
  DataType tile_type = float32;
  std::array<Loading, 3> loadings{};  // Of the first terms.
  int key_width = 1;                  // Neighbouring scores whose masks and biases are read at once.
  int shared_bytes = 0;
  int groups_per_unit = 0;  // For which registers should be left. 0 leaves that to the compiler.

  bool operator==(const Schedule&) const = default;
};

struct LaunchConfig {
  Schedule schedule;
  int64_t groups = 0;  // 0 if there is nothing to do.
  std::optional<MatmulChoice> matmul{};
};

// `largest_storage` is in bytes, and bounds what the step's indices reach.
LaunchConfig choose_launch(const Step& step, const Extents& extents, const Traits& traits, int64_t largest_storage,
                           bool runs_once);

}  // namespace weft::gpu
