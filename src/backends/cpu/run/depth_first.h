// Depth-first tiling: taking a large image through some steps a band of rows at a time, so that what lies between them
// stays in the cache. Nothing is computed twice: each step goes on from where it stopped, as far as the steps after it
// will read.
#pragma once

#include <vector>

#include "backends/cpu/run/plan.h"
#include "base/function_ref.h"

namespace weft::cpu {

// Rows are positions along the outermost axis of a step's result, whatever that stands for.
struct DepthFirstRun {
  struct Band {
    int64_t kept = 0;  // The row that is at the start of the storage.
    int64_t first = 0;
    int64_t end = 0;
  };
  struct Link {
    std::vector<Place> places;  // At static sizes.
    int axis = 0;
    int64_t row_bytes = 0;
    bool is_enclosed = false;   // Whether only the run uses the result, whose storage then holds just a few rows.
    std::vector<Band> bands{};  // One for each turn.
  };

  int first_step = 0;
  std::vector<Link> links{};

  int end_step() const { return first_step + static_cast<int>(links.size()); }
  int64_t turns() const { return std::ssize(links[0].bands); }
  std::vector<Place> places_of(const Link& link, int64_t turn) const;
};

// Some steps, and how many items of a batch they take at once, or 0 for all.
struct Steps {
  int first = 0;
  int end = 0;
  int64_t items = 0;
};

// Adds the runs among `steps` to `runs`, in order. Each has two steps or more, and two turns or more.
//
// All that a run touches lives for as long as it does, which may outweigh what its bands save. So one is added only if
// `arena_bytes` is then no greater than with no runs. One that is bound by arithmetic gains no speed from the cache,
// and must make it less than it was.
void find_depth_first_runs(const Plan& plan, const Steps& steps, const ir::Sizes& sizes, int threads,
                           FunctionRef<size_t(std::span<const DepthFirstRun>)> arena_bytes,
                           std::vector<DepthFirstRun>& runs);

}  // namespace weft::cpu
